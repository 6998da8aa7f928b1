//go:build realtools && unix

package bench

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/test/browser"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// perStack makes 10,200 resources in 600 stacks.
const perStack = 17

// pageEstate has chains of three stacks on a fleet. Every resource changes with the
// variable release, each to a value of its own. No provider is started, so its runs
// are as short, and as easily slowed, as runs of that size can be.
func pageEstate(b *testing.B, chains int) *harness.Project {
	fleet := harness.StartFleet(b, harness.FleetOptions{Durable: true})
	p := harness.NewProject(b, "", fleet.Env())
	for i := range chains {
		needs := ""
		for _, tier := range []string{"network", "cluster", "app"} {
			name := fmt.Sprintf("team%d/%s", i, tier)
			p.Write(name+"/flotilla.hcl", fmt.Sprintf("stack = %q\n", name))
			p.Write(name+"/main.tf", needs+fmt.Sprintf(`
variable "release" {}
resource "terraform_data" "node" {
  count = %d
  input = "%s-${count.index}-${var.release}"
}
output "name" { value = %[2]q }
`, perStack, name))
			needs = fmt.Sprintf("data \"terraform_remote_state\" \"before\" {\nbackend = \"flotilla\"\nconfig = { stack = %q }\n}\n", name)
		}
	}
	p.Flotilla("init", "-all").OK()
	return p
}

// BenchmarkPage times each view of the web page on a large estate, and then a run with and without the page.
func BenchmarkPage(b *testing.B) {
	chains := scaled(200)
	p := pageEstate(b, chains)
	release := 0
	startApply := func() *harness.Process {
		release++
		return p.Start("apply", "-all", "-auto-approve", "-concise", fmt.Sprint("-var=release=", release))
	}
	for range 2 {
		startApply().WaitUpTo(time.Hour).OK()
	}
	var runs []journal.Run
	p.Flotilla("runs", "-json").OK().JSON(&runs)
	run := "runs/" + runs[len(runs)-1].ID

	chromium := browser.Start(b)
	var loads []time.Duration
	fmt.Printf("\n### The page with %d stacks and a plan of %d changes\n\n| View | Shown after |\n|---|--:|\n", 3*chains, 3*chains*perStack)
	for _, view := range []struct{ name, link, shown string }{
		{"Stacks", "stacks", ".list .row"},
		{"Graph", "stacks?as=graph", ".box"},
		{"A stack", "stacks/" + url.PathEscape("team0/cluster"), ".list .row"},
		{"Runs", "runs", ".list .row"},
		{"A run's plan", run, ".diff .line"},
		{"Its stacks", run + "?tab=stacks", ".list .row"},
		{"Its log", run + "?tab=log", ".log .line"},
		{"Its trace", run + "?tab=trace", "#timeline"},
		{"Fleet", "fleet", ".list .row"},
	} {
		var times []time.Duration
		for range *repeats {
			load, took := timeView(b, p, chromium, view.name, view.link, view.shown)
			loads = append(loads, load)
			times = append(times, took)
		}
		fmt.Printf("| %s | %s |\n", view.name, middle(times).Round(time.Millisecond))
	}
	fmt.Printf("| Loading the page, up to its list of stacks | %s |\n", middle(loads).Round(time.Millisecond))
	timeWatchedRun(b, p, chromium, startApply)
}

func middle(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// timeView loads the page, and then goes to a view. Its command has just started, and neither
// that nor the page has yet asked for what the view shows.
func timeView(b *testing.B, p *harness.Project, chromium *browser.Browser, name, link, shown string) (load, view time.Duration) {
	ui := browser.Serve(b, p)
	defer ui.Stop()
	painted := func(selector string) {
		chromium.Until(fmt.Sprintf("location.origin === %q && document.querySelector(%q)", ui.URL, selector))
		chromium.Eval("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))", nil)
	}
	began := time.Now()
	chromium.Open(ui.Link())
	painted(".list .row")
	load = time.Since(began)

	chromium.Open(ui.URL + "/?again#/nowhere")
	chromium.Sees("No such view")
	began = time.Now()
	chromium.Open(ui.URL + "/?again#/" + link)
	painted(shown)
	view = time.Since(began)
	chromium.Inspect("large-" + name)
	chromium.Open("about:blank")
	return load, view
}

// timeWatchedRun times applies in turn: with no page, and with one that follows the run from its start.
func timeWatchedRun(b *testing.B, p *harness.Project, chromium *browser.Browser, startApply func() *harness.Process) {
	ui := browser.Serve(b, p)
	times := map[bool][]time.Duration{}
	for i := range 2 * *repeats {
		watched := i%4 == 1 || i%4 == 2
		chromium.Open("about:blank")
		if watched {
			chromium.Open(ui.Link())
			chromium.Sees("resources")
			chromium.Open(ui.URL + "/#/runs?show=open")
			chromium.Sees("No runs match")
		}
		began := time.Now()
		apply := startApply()
		if watched {
			// This waits inside the page, so that the benchmark's own asking is not timed.
			chromium.Eval(`new Promise((done) => new MutationObserver((_, observer) => {
				const link = document.querySelector(".list .row a");
				if (link) done(link.click(), observer.disconnect());
			}).observe(document.body, { childList: true, subtree: true }))`, nil)
		}
		apply.WaitUpTo(time.Hour).OK()
		times[watched] = append(times[watched], time.Since(began))
	}
	alone, watched := middle(times[false]), middle(times[true])
	fmt.Printf("\nThe apply takes %s alone %v, and %s with a page on it %v: %+.1f%%.\n", alone.Round(time.Millisecond), times[false],
		watched.Round(time.Millisecond), times[true], 100*(float64(watched)/float64(alone)-1))
}
