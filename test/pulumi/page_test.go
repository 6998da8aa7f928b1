package pulumi

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/test/browser"
)

func TestThePageShowsAStackWithoutItsSecrets(t *testing.T) {
	s := start(t, "thing base\nexport key secret:hunter2")
	s.Flotilla("stack", "init", "base").OK()
	s.up("--stack", "base").OK()
	s.with("stackref base organization/demo/base\nthing a value=one\nthing b value=two\nthing db value=@base.key\nexport password @base.key\nexport id @a.id")
	s.up("--show-secrets").OK().Says("hunter2")
	s.write("objects/a-1", strings.Replace(s.read("a-1"), "one", "by hand", 1))
	s.Flotilla("refresh", "--preview-only").OK()

	ui := browser.Serve(t, s.Project).Withholds("hunter2")
	var stacks []messages.StackInfo
	ui.Await("/api/stacks", &stacks)
	if len(stacks) != 2 {
		t.Fatalf("the stacks are %+v", stacks)
	}
	base, dev := stacks[0], stacks[1]
	if !slices.Equal(dev.Needs, []string{base.Name}) || base.Drift != nil || dev.Drift == nil || dev.Drift.Objects != 1 {
		t.Errorf("base is %+v and dev is %+v, with the drift %+v", base, dev, dev.Drift)
	}
	ui.Await("/api/contents?name="+url.QueryEscape(dev.Name), nil, thingURN("db"), `"name":"password","value":"(sensitive value)"`, `\"a-1\"`)

	var runs []struct{ ID, Command string }
	ui.Await("/api/runs", &runs)
	ui.Await("/api/runs/"+runs[0].ID+"/plan?number=1", nil, `"action":"drift"`, "by hand")
	ui.Await("/api/runs/"+runs[1].ID+"/plan?number=1", nil, "toy:index:Thing a will be created", `"differs":"      + born: \"as b\"\n      + value: \"two\""`, "[secret]", "+ password")
	ui.Await("/api/runs/"+runs[1].ID+"/log?from=0", nil, `"stage":"done"`)
}
