package page

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/browser"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestOnlyThePageItselfIsServed(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, `resource "terraform_data" "a" {}`)
	apply(p).Wait().OK()
	run := "/api/runs/" + lastRun(p)
	ui := browser.Serve(t, p)
	port := ui.URL[strings.LastIndex(ui.URL, ":"):]

	strangers := map[string]struct {
		headers []string
		want    int
	}{
		"no token":       {[]string{"Authorization", ""}, http.StatusUnauthorized},
		"a wrong token":  {[]string{"Authorization", "Bearer " + ui.Token + "X"}, http.StatusUnauthorized},
		"another site":   {[]string{"Origin", "https://example.com"}, http.StatusForbidden},
		"another port":   {[]string{"Origin", "http://127.0.0.1:1"}, http.StatusForbidden},
		"a sandbox":      {[]string{"Origin", "null"}, http.StatusForbidden},
		"a rebound name": {[]string{"Host", "example.com" + port, "Origin", "http://example.com" + port}, http.StatusForbidden},
		"a longer name":  {[]string{"Host", "localhost.example.com" + port}, http.StatusForbidden},
	}
	for _, request := range []string{
		"GET /api/session", "GET /api/stacks", "GET /api/stack?name=default", "GET " + contentsPath("default"), "GET /api/fleet", "GET /api/runs",
		"GET " + run, "GET " + run + "/plan?number=1", "GET " + run + "/log?from=0", "GET " + run + "/trace",
		"POST " + run + "/approve?round=0", "POST " + run + "/reject?round=0", "POST " + run + "/cancel",
	} {
		method, path, _ := strings.Cut(request, " ")
		for who, stranger := range strangers {
			if status, body := ui.Ask(method, path, stranger.headers...); status != stranger.want {
				t.Errorf("%s with %s gives %d, want %d: %s", request, who, status, stranger.want, body)
			}
		}
		if status, body := ui.Ask(method, path, "Origin", ui.URL); method == http.MethodGet && status != http.StatusOK {
			t.Errorf("%s gives the page %d: %s", request, status, body)
		}
	}
	for path, want := range map[string]string{
		run + "/plan?number=2":                 "has no plan 2",
		run + "/log?from=-1":                   "must be a whole number",
		"/api/runs/none":                       "no such run",
		contentsPath("default") + "&version=x": "is not the number of a version",
		contentsPath("default") + "&version=9": "there is no version 9",
		run + "/cancel":                        "not found",
	} {
		if status, body := ui.Ask(http.MethodGet, path); status < 400 || !strings.Contains(body, want) {
			t.Errorf("%s gives %d %s, want %q", path, status, body, want)
		}
	}
	p.Flotilla("ui", "-port", port[1:]).Exits(1).Says("Cannot serve the page", "Pass another -port")
}

func TestNoSecretIsInAnyAnswer(t *testing.T) {
	f := startFarm(t)
	net := f.project("network", network+`resource "sim_thing" "named" { name = var.password }`)
	apply(net).Wait().OK()
	f.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "gateway"}, Mode: simcloud.CrashAfter})
	apply(net, "-var=release=two", "-show-sensitive").Wait().Exits(1).Says(secret)
	run := "/api/runs/" + lastRun(net)

	ui := browser.Serve(t, net).Withholds(secret)
	ui.Await("/api/stacks", nil, `"pending":1`)
	ui.Await(contentsPath("network"), nil, `"sensitive":true`, `"id":"(sensitive value)"`, `"id":"subnet-0-1"`, `"reason"`)
	ui.Await(contentsPath("network")+"&version=1", nil, `"id":"gateway-1"`)
	ui.Await(run, nil, `"status":"failed"`)
	ui.Await(run+"/plan?number=1", nil, "(sensitive value)", `"action":"replace"`)
	ui.Await(run+"/log?from=0", nil, "said")
	ui.Await(run+"/trace", nil, "sim_thing.subnet[0]")
}

func TestAnOpenPageLeavesTheStoreToCommands(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	// A socket's path must be short.
	temporary, err := os.MkdirTemp("", "ui")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(temporary) })
	p := harness.NewProject(t, edge, cloud.Env(), "TF_VAR_name=a", "TMPDIR="+temporary)
	p.Flotilla("init").OK()
	early := browser.Serve(t, p)
	if status, body := early.Ask(http.MethodGet, "/api/stacks"); status != http.StatusNotFound || !strings.Contains(body, `"empty"`) {
		t.Errorf("before any run: %d %s", status, body)
	}

	hold := cloud.Hold(simcloud.Match{Op: simcloud.Create})
	running := apply(p)
	hold.Wait(t, 1)
	// One page was there before the store, and one comes in the middle of the run.
	late := browser.Serve(t, p)
	var runs []struct{ ID, Status string }
	late.Await("/api/runs", &runs)
	if len(runs) == 0 || runs[0].Status != "applying" {
		t.Fatalf("the first look finds %+v", runs)
	}
	early.Await("/api/runs", nil, `"working":1`, "limit edge_gateway gw-1")
	hold.Release()
	running.Wait().OK()
	early.Await(contentsPath("default"), nil, `"id":"a-0-1"`, `"id":"a-1-1"`)

	// A page that is killed leaves its card, and one that asks without pause is in no command's way.
	late.Kill()
	for range 3 {
		plan := p.Start("plan")
		for !plan.Exited() {
			early.Await("/api/stacks", nil, `"resources":2`)
		}
		plan.Wait().OK()
	}

	asking := p.Start("destroy")
	asking.WaitFor("Enter a value")
	early.Await("/api/runs", &runs, "approval at the terminal")
	if status, body := early.Ask(http.MethodPost, "/api/runs/"+runs[0].ID+"/cancel"); status != http.StatusOK {
		t.Errorf("cancelling gives %d %s", status, body)
	}
	harness.Eventually(t, "the cancelled command's end", asking.Exited)
	early.Await("/api/runs/"+runs[0].ID, nil, `"status":"cancelled"`)
	early.Stop()
	if left, _ := filepath.Glob(filepath.Join(temporary, "flotilla-ui-*")); len(left) != 1 {
		t.Errorf("want only the killed page's folder to be left: %v", left)
	}
}
