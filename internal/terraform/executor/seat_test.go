package executor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func processOf(s engine.Seat) *plugin.Process {
	if renewing, ok := s.(*renewingSeat); ok {
		s = renewing.current.Load()
	}
	return s.(*providerSeat).process
}

func TestTheFirstConfiguredSeatTakesOverTheProcessForSchemas(t *testing.T) {
	t.Parallel()
	r := newRig(t, "sim_thing.a")
	bare := r.spec
	bare.Config = schema.Value{}
	r.executor = New(r.site)
	t.Cleanup(r.executor.Close)

	forSchemas := r.open(bare)
	forSchemas.Close()
	first, second := r.open(r.spec), r.open(r.spec)
	equal(t, "the first is the same", processOf(first) == processOf(forSchemas), true)
	equal(t, "the second is the same", processOf(second) == processOf(first), false)

	forFunctions := r.open(bare)
	first.Close()
	equal(t, "alive while shared", forFunctions.Alive(), true)
	forFunctions.Close()
	equal(t, "alive after its last seat", first.Alive(), false)
	equal(t, "the other is alive", second.Alive(), true)
	equal(t, "configured twice", len(r.calls(simcloud.Configure).ByProcess()) != len(r.calls(simcloud.Configure)), false)
}

func TestARefusedConfigurationFailsEveryCall(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		r.ok(step.Request{Ready: true})
		request := r.change(nil, `name = "a"`)
		r.inject(simcloud.Configure, simcloud.Refuse)
		r.seat = r.open(r.spec)
		equal(t, "about the provider", r.want(engine.Failed, step.Request{Ready: true}, "injected").Place(0).Provider, true)
		r.want(engine.Failed, request, "injected")
		equal(t, "changes", len(r.calls("")), 0)
	})
}

func TestLocalExec(t *testing.T) {
	t.Parallel()
	site := engine.Site{Dir: t.TempDir(), Local: true, Env: []string{"A=site", "B=site", "PATH=" + os.Getenv("PATH")}}
	if err := os.Mkdir(filepath.Join(site.Dir, "sub"), 0o755); err != nil {
		t.Fatal(err)
	}
	seat := must(New(site).Open(t.Context(), step.Spec{Source: step.LocalExec}.Encode()))
	const hidden = "(output suppressed due to sensitive value in config)"
	for _, c := range []struct {
		config        string
		goOn          bool
		shown, failed string
	}{
		{config: `command = "printf 'a\\rb\\n\\n c '"`, shown: `Executing: ["/bin/sh" "-c" "printf 'a\\rb\\n\\n c '"]|a|b| c`},
		{
			config: `command = "echo $A $B $${PWD##*/} >&2"; environment = { B = "own", C = null }; working_dir = "sub"; quiet = true`,
			shown:  "local-exec: Executing: Suppressed by quiet=true|site own sub",
		},
		{config: `command = "x"; interpreter = ["echo", "y"]`, shown: `Executing: ["echo" "y" "x"]|y x`},
		{config: `command = "echo no && exit 3"`, failed: "Error running command 'echo no && exit 3': exit status 3. Output: no"},
		{config: `command = "exit 3"`, goOn: true},
		{config: `command = "echo ${secret} && exit 3"`, shown: hidden + "|" + hidden, failed: "exit status 3. " + hidden},
		{config: `command = "x"; interpreter = [secret]`, failed: "could not be started"},
		{config: `command = ""`, failed: "non-empty"},
	} {
		var lines []string
		p := &step.Provision{Config: encode(schema.LocalExec, c.config), Continue: c.goOn, OnSuccess: []engine.Write{{Key: "k"}}}
		got := seat.Run(t.Context(), engine.Job{Payload: step.Request{Provision: p}.Encode(), Log: func(line string) { lines = append(lines, line) }})
		if c.shown != "" {
			equal(t, c.config, strings.Join(lines, "|"), c.shown)
		}
		said, succeeded := fmt.Sprint(got.Diags), c.failed == ""
		if (got.Status == engine.OK) != succeeded || (len(got.Writes) == 1) != succeeded || !strings.Contains(said, c.failed) || strings.Contains(said, "hush") {
			t.Errorf("%s: got %+v", c.config, got)
		}
	}

	ctx, abort := context.WithCancel(t.Context())
	defer abort()
	p := &step.Provision{Config: encode(schema.LocalExec, `command = "echo up && sleep 600"`), Continue: true}
	got := seat.Run(ctx, engine.Job{Payload: step.Request{Provision: p}.Encode(), Log: func(line string) {
		if line == "up" {
			abort()
		}
	}})
	equal(t, "aborted", got.Status, engine.Unknown)
}
