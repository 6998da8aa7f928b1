//go:build realtools

package page

import (
	"net/http"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/browser"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestAFleetInChromium(t *testing.T) {
	f := startFarm(t)
	net, server := f.project("network", network), f.project("app/eu", app)
	ui := browser.Serve(t, net).Withholds(secret)
	b := browser.Start(t)

	// A view's link without the token leads there once the token is pasted.
	b.Open(ui.URL + "/#/runs")
	b.Sees("This page needs its token")
	b.Inspect("locked")
	b.Eval(`document.querySelector("main input").focus()`, nil)
	b.Paste(ui.Link())
	b.Sees("No runs")
	b.Click("Stacks")
	b.Sees("No stacks")
	b.Inspect("empty")

	apply(net).Wait().OK()
	apply(server).Wait().OK()
	f.cloud.Drift("subnet-0-1", "value", "by hand")
	net.Flotilla("plan", "-var=release=two").OK()
	planned := lastRun(net)
	f.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "lost"}, Mode: simcloud.CrashAfter})
	server.Write("lost.tf", `resource "sim_thing" "lost" { name = "lost" }`)
	apply(server).Wait().Exits(1)

	lookAtTheEstate(b)
	lookAtAStack(b)
	b.Open(ui.URL + "/#/runs/" + planned)
	lookAtAPlan(b)
	lookAtLiveRuns(f, b)

	b.Open(ui.URL + "/#/runs/none")
	b.Sees("Cannot show this run", "No such run")
	b.Open(ui.URL + "/#/stacks/%3Cb%3Enone%")
	b.Sees("<b>none%", "No such stack")
	b.Press("g", "s")
	b.Sees("app/eu")
	f.fleet.Coordinators[0].Kill()
	b.Sees("The fleet does not answer.", "app/eu")
	f.fleet.AddCoordinator()
	b.Lacks("The fleet does not answer.")
	ui.Stop()
	b.Sees("Disconnected.", "app/eu")
	b.Inspect("disconnected")
}

func lookAtTheEstate(b *browser.Browser) {
	b.Sees("2 stacks with 10 resources", "1 object", "1 create", "failed apply")
	b.Inspect("stacks")
	b.Click("Drifted")
	b.Lacks("app/eu")
	b.Click("All")
	b.Click("Graph")
	b.Sees("1 drifted", "1 pending")
	b.Until(`document.querySelectorAll(".box").length === 2 && document.querySelectorAll(".arrow").length === 1`)
	b.Inspect("graph")
	b.Click("app/eu")
	b.Click("Pending creates")
	b.Sees("sim_thing.lost", "flotilla state resolve")
	b.Inspect("pending")
}

// lookAtAStack gets there by keys alone.
func lookAtAStack(b *browser.Browser) {
	b.Press("g", "s")
	b.Sees("2 stacks")
	b.Press("/", "n", "e", "t")
	b.Lacks("app/eu")
	b.Until(`location.hash === "#/stacks?q=net"`)
	b.Press("ArrowDown", "Enter")
	b.Sees("Resources 8", `sim_thing.gateway["`+hostile+`"]`, "subnet-5-1")
	b.Inspect("stack")
	b.Click("Outputs")
	b.Sees(`motto "`+hostile+`"`, "password sensitive")
	b.Inspect("outputs")
	b.Click("Versions")
	b.Sees("Version 1 present")
	b.Inspect("versions")
	b.Click("Links")
	b.Sees("app/eu")
	b.Click("Runs 2")
	b.Sees("plan network", "apply network")
	b.Click("apply network")
	b.Click("Log")
	b.Sees("said "+hostile, "done create sim_thing.subnet[0]")
	b.Inspect("log")
	b.Click("Trace")
	b.Sees("Time waiting against time working", "Critical path", "calls in")
	b.Inspect("trace")
}

func lookAtAPlan(b *browser.Browser) {
	b.Sees("2 to add 6 to change 2 to destroy", "# forces replacement", "(sensitive value)", "6 alike", `"by hand" -> "two"`)
	b.Inspect("plan")
	b.Click("Update 6")
	b.Lacks("forces replacement")
	b.Click("Show each one")
	b.Sees("Likewise sim_thing.subnet[5]")
	b.Press("/")
	b.Paste("nothing of the kind")
	b.Sees("No changes match")
}

func lookAtLiveRuns(f *farm, b *browser.Browser) {
	first, second, starved := f.project("first", edge), f.project("second", edge), f.project("starved", onAnEmptyPool)
	hold := f.cloud.Hold(simcloud.Match{Op: simcloud.Create, Parent: "gw-1"})
	holding := apply(first, "-var=name=first")
	hold.Wait(f.t, 1)
	holder := lastRun(first)
	waiting := apply(second, "-var=name=second")
	hungry := apply(starved)
	apply(f.project("paced", paced))

	b.Click("Fleet")
	b.Sees("gpu no worker", "edge_gateway gw-1 1 of 1 "+holder, `a worker in pool "gpu", which has none`, "ready default")
	b.Sees("Used in the last second by", "for rate dns")
	b.Inspect("fleet")
	f.fleet.AddWorker("-pool", "gpu")
	hungry.Wait().OK()
	b.Click("Runs")
	b.Sees("2 calls wait for limit edge_gateway gw-1, held by " + holder)
	b.Inspect("runs")
	b.Click("apply second")
	b.Sees("0 working", "2 waiting", "held by "+holder)
	b.Inspect("waiting")

	b.Click("Cancel run…")
	b.Sees("Cancel apply second?")
	b.Inspect("cancel")
	b.Press("Escape")
	b.Lacks("Cancel apply second?")
	b.Click("Cancel run…")
	b.Press("Tab", "Enter")
	waiting.Wait().Exits(1)
	b.Sees("apply second cancelled")

	b.Eval(`location.hash = "#/runs/`+holder+`?tab=log"`, nil)
	b.Sees("1 working", "1 waiting", "held by its own calls", "started create sim_thing.rule[")
	hold.Release()
	holding.Wait().OK()
	b.Sees("apply first succeeded", "done create sim_thing.rule[0]", "done create sim_thing.rule[1]")
}

func TestTheExampleEstateInChromium(t *testing.T) {
	t.Parallel()
	p := exampleEstate(t)
	// The browser that the command starts is a script, which notes the link that it is given.
	p.Write("bin/xdg-open", "#!/bin/sh\necho \"$1\" > new && mv new opened\n")
	p.Env = append(p.Env, "PATH="+p.Path("bin")+":/usr/bin:/bin")
	ui := browser.Serve(t, p, "-open")
	harness.Eventually(t, "the browser's start", func() bool { return p.Exists("opened") })
	link := strings.TrimSpace(p.Read("opened"))
	if strings.Contains(link, ui.Token) {
		t.Errorf("the token is on a command line: %s", link)
	}
	b := browser.Start(t)
	b.Open(link)
	b.Sees("6 stacks")
	b.Until(`location.hash === "#/stacks"`)
	if status, _ := ui.Ask(http.MethodPost, "/api/token", "Authorization", "Bearer "+link[strings.Index(link, "=")+1:]); status != http.StatusUnauthorized {
		t.Errorf("a second use of the ticket gives %d", status)
	}

	b.Click("Graph")
	b.Until(`document.querySelectorAll(".box").length === 6 && document.querySelectorAll(".arrow").length === 9`)
	b.Inspect("estate-graph")
	b.Click("Runs")
	b.Click("plan ")
	b.Sees("6 alike, in 3 stacks")
	b.Inspect("estate-plan")
	b.Click("Stacks 6")
	b.Sees("services/web planned")
	b.Inspect("estate-stacks")

	apply(p, "-all", "-var=range=10.2.0.0/16").Wait().OK()
	b.Press("g", "s")
	b.Click("network")
	b.Click("Outputs")
	b.Sees("10.2.1.0/24")
	b.Click("Versions")
	b.Sees("present")
	b.Press("j", "j", "Enter")
	b.Click("Outputs")
	b.Sees("These are the resources and outputs of version", "10.0.1.0/24")

	b.Click("Fleet")
	b.Sees("No fleet is named")
	b.Click("Theme: auto")
	b.Click("Theme: light")
	b.Until(`getComputedStyle(document.body).backgroundColor === "rgb(16, 22, 30)"`)
}
