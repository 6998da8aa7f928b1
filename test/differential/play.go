package differential

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// player is one scenario under way.
type player struct {
	t        testing.TB
	engine   Engine
	scenario Scenario
	cloud    *simcloud.Cloud
	project  *harness.Project
	scratch  string // holds what is not the user's: the saved plan and the trace
	dir      string // relative to the project

	needs      map[string]bool // what init has seen
	spared     map[string]bool // the resources that removed blocks say to keep
	ignoring   map[string]bool // the resources that have had ignore_changes
	stale      bool            // init must run before the next command
	masks      []string
	identities bool // stored identities are compared
	last       harness.Result
	stored     map[string]string // the state and logs after the previous step
	entries    []Entry
}

// Play plays a scenario in a new folder against a new cloud. Unless the engine is
// OpenTofu, reference gives the order that calls must keep, and play ends with the
// reference or at the first difference from it.
func (e Engine) Play(t testing.TB, s Scenario, reference *Transcript) Transcript {
	t.Helper()
	p := e.newPlayer(t, s)
	transcript := Transcript{Digest: s.Digest()}
	for _, st := range s.steps {
		if p.arrange(st) {
			continue
		}
		var want Entry
		if n := len(p.entries); reference != nil {
			if n == len(reference.Entries) || n > 0 && reference.Entries[n-1].diff(p.entries[n-1]) != "" {
				break
			}
			want = reference.Entries[n]
		}
		entry, lapse := p.command(st, want)
		if transcript.Cut = lapse; lapse != "" {
			break
		}
		p.entries = append(p.entries, entry)
	}
	transcript.Entries = p.entries
	return transcript
}

func (e Engine) newPlayer(t testing.TB, s Scenario) *player {
	p := &player{t: t, engine: e, scenario: s, cloud: simcloud.Start(t), scratch: t.TempDir(), needs: map[string]bool{}, spared: map[string]bool{}, stale: true}
	p.ignoring = map[string]bool{}
	p.project = harness.NewProject(t, "", "TF_INPUT=0", "TF_CLI_ARGS=-no-color", p.cloud.Env())
	if e.judge {
		// OpenTofu's time goes on starting itself and its plugins, which these shorten.
		p.project.Env = append(p.project.Env, "TF_DISABLE_PLUGIN_TLS=1", "GOGC=800", "GOMAXPROCS=1")
	}
	if e.Keep {
		dir, err := os.MkdirTemp("", s.Name)
		p.check(err)
		p.project.Dir = dir
		t.Logf("the folder is %s; TF_CLI_CONFIG_FILE=%s", dir, harness.CLIConfig(t))
	}
	if e.fleet != nil {
		p.project.Env = append(p.project.Env, e.fleet.Env())
		p.project.Write("flotilla.hcl", fleetPolicy())
		p.project.Write(simcloud.URLFile, p.cloud.URL)
	}
	p.edit("")
	return p
}

func (p *player) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// arrange does a step that runs no engine, and is false for any other.
func (p *player) arrange(st step) bool {
	arg := strings.Join(st.args, " ")
	switch st.verb {
	case "edit":
		p.edit(arg)
	case "rm":
		p.check(os.Remove(p.project.Path(arg)))
	case "crlf":
		p.project.Edit(arg, "\n", "\r\n")
	case "cd":
		p.dir, p.stale = arg, true
	case "env":
		p.project.Env = append(p.project.Env, arg)
	case "save":
		p.project.Write(arg, p.last.Stdout)
	case "mask":
		p.masks = append(p.masks, st.args...)
	case "identities":
		p.identities = true
	case "cloud":
		if _, err := p.cloud.Command(st.args); st.expect != "?" {
			p.check(err)
		}
	case "says", "omits":
		p.inspectOutput(st)
	case "instead":
		p.depart(strings.ReplaceAll(st.args[0], `\n`, "\n"), strings.ReplaceAll(st.args[1], `\n`, "\n"))
	default:
		return false
	}
	return true
}

// installable matches the mentions of modules and providers.
var installable = regexp.MustCompile(`module "[^"]+"|source += "[^"]+"|(?:resource|data|provider) "[a-z]+`)

func (p *player) edit(layer string) {
	files := p.scenario.layer(layer)
	if len(files) == 0 {
		p.t.Fatalf("the scenario has no files under %q", layer)
	}
	for _, f := range files {
		p.project.Write(f.Name, string(f.Data))
		for _, mention := range installable.FindAllString(string(f.Data), -1) {
			p.stale = p.stale || !p.needs[f.Name+mention]
			p.needs[f.Name+mention] = true
		}
		for _, block := range forgotten.FindAllSubmatch(f.Data, -1) {
			p.spared[string(block[1])] = true
		}
		for _, block := range ignoring.FindAllStringSubmatch(string(f.Data), -1) {
			p.ignoring[block[1]+"."+block[2]] = true
		}
	}
}

// inspectOutput adds to the last entry whether its command wrote each text.
func (p *player) inspectOutput(st step) {
	entry := &p.entries[len(p.entries)-1]
	written := strings.Join(strings.Fields(p.last.Stdout+" "+p.last.Stderr), " ")
	for _, text := range st.args {
		verb := "omits"
		if strings.Contains(written, text) {
			verb = "says"
		}
		if p.engine.judge && verb != st.verb {
			p.t.Fatalf("the scenario is wrong: OpenTofu %s %q\n%s", verb, text, p.last)
		}
		entry.Facts = append(entry.Facts, verb+" "+text)
	}
}

// depart pins a deliberate difference in the last entry: Flotilla must have ours
// in the one place where OpenTofu has theirs.
func (p *player) depart(theirs, ours string) {
	own := ours
	if p.engine.judge {
		own = theirs
	}
	entry := &p.entries[len(p.entries)-1]
	text := strings.Join(entry.Facts, "\n")
	if n := strings.Count(text, own); n != 1 {
		p.t.Errorf("step %s has %s in %d places, want 1:\n%s", entry.Title, own, n, text)
	}
	entry.Facts = strings.Split(strings.Replace(text, own, theirs, 1), "\n")
}

func (p *player) exec(env []string, args ...string) harness.Result {
	return harness.Start(p.t, p.project.Path(p.dir), slices.Concat(p.project.Env, env), p.engine.path, args...).Wait()
}

// command runs a step's commands, and notes all that came of them.
func (p *player) command(st step, want Entry) (entry Entry, lapse string) {
	var mend func(simcloud.Ledger)
	if p.engine.judge && st.expect == "?" {
		mend = p.keepMarks()
	}
	calls := len(p.cloud.Ledger())
	order := parseOrder(want.Facts)
	restore := slowDown(p.cloud, order)
	run := p.dispatch(st)
	restore()
	ledger := p.cloud.Ledger()[calls:]

	if p.engine.judge {
		if failed := p.last.Code == 1; st.expect != "?" && failed != (st.expect == "!") {
			p.t.Fatalf("the scenario is wrong at %q:\n%s", st.line, p.last)
		}
		trace := p.takeTrace()
		g := applyGraph(trace)
		if mend != nil {
			if lapse = p.lapse(run, trace, g); lapse != "" {
				return entry, lapse
			}
			mend(ledger)
		}
		if mend == nil || !dropsOrder(trace) {
			order = p.learnOrder(g, run.plan, ledger)
		}
	}
	facts := slices.Concat(run.facts, callFacts(ledger, !run.planFailed), orderFacts(order, ledger), p.storedFacts())
	for i, fact := range facts {
		facts[i] = p.scrub(fact)
	}
	if !p.engine.judge && st.expect == "?" {
		p.hideMore(facts, want)
	}
	return Entry{
		Title:    fmt.Sprintf("%d: %s", len(p.entries)+1, st.line),
		Facts:    facts,
		evidence: p.last.String() + "\n" + ledger.String(),
	}, ""
}

// outcome is what the commands of a step said.
type outcome struct {
	facts      []string
	plan       *jsonPlan
	planFailed bool
	planErrors string
}

func (p *player) dispatch(st step) outcome {
	if p.stale {
		p.stale = false
		if p.last = p.exec(nil, "init"); p.last.Code != 0 {
			// Which command finds a mistake in the configuration is not compared.
			p.stale = true
			return p.refusedByInit(st)
		}
	}
	saved := filepath.Join(p.scratch, "plan")
	switch st.verb {
	case "plan":
		return p.plan(saved, st.args)
	case "apply":
		return p.apply(p.plan(saved, st.args), append([]string{"apply", "-auto-approve"}, st.args...))
	case "apply-saved":
		planned := p.plan(saved, st.args)
		if planned.planFailed {
			return p.exited(planned)
		}
		return p.apply(planned, []string{"apply", saved})
	case "destroy":
		return p.apply(p.plan(saved, append([]string{"-destroy"}, st.args...)), append([]string{"destroy", "-auto-approve"}, st.args...))
	case "run":
		p.last = p.exec(nil, st.args...)
		return p.exited(outcome{})
	case "print":
		p.last = p.exec(nil, st.args...)
		return p.exited(outcome{facts: p.printedFacts(p.last.Stdout)})
	}
	p.t.Fatalf("unknown step %q", st.line)
	return outcome{}
}

// refusedByInit gives the outcome that the step has when its own commands refuse.
func (p *player) refusedByInit(st step) outcome {
	o := outcome{planFailed: true}
	if st.verb != "run" && st.verb != "print" {
		o.facts = []string{fmt.Sprint("plan exits ", p.last.Code)}
	}
	if st.verb == "plan" {
		return o
	}
	return p.exited(o)
}

func (p *player) exited(o outcome) outcome {
	o.facts = append(o.facts, fmt.Sprint("exits ", p.last.Code))
	return o
}

func (p *player) plan(file string, args []string) outcome {
	p.last = p.exec(nil, append([]string{"plan", "-detailed-exitcode", "-out=" + file}, args...)...)
	o := outcome{facts: []string{fmt.Sprint("plan exits ", p.last.Code)}}
	if p.last.Code != 0 && p.last.Code != 2 || strings.Contains(p.last.Stderr, "goroutine ") {
		o.planFailed, o.planErrors = true, p.last.Stderr
		return o
	}
	p.exec(nil, "show", "-json", file).OK().JSON(&o.plan)
	o.facts = append(o.facts, p.planFacts(o.plan)...)
	return o
}

func (p *player) apply(planned outcome, args []string) outcome {
	var env []string
	if p.engine.judge {
		env = []string{"TF_LOG_CORE=trace", "TF_LOG_PATH=" + p.tracePath()}
	}
	p.last = p.exec(env, args...)
	return p.exited(planned)
}
