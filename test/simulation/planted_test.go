//go:build realtools

package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// This test needs no outside tool. It has the tag because it builds the product again.

// plant is a fault: in a file under internal/, to takes the place of from. In to, SAME
// stands for from, and PLANTED is true when this is the fault to be tried.
type plant struct {
	name, file, from, to string
	// replay says that taking a run over after every write must find it.
	replay bool
	// rare says that it takes many schedules to find, so only `make simulate` looks for it.
	rare bool
}

var plants = []plant{
	{name: "the scheduler repeats a create of unknown outcome", file: "coordinator/sched/settle.go",
		from: "in.Effect != engine.Create || in.Repeatable", to: "SAME || PLANTED"},
	{name: "the scheduler frees the permit of an unknown outcome", file: "coordinator/sched/settle.go", rare: true,
		from: "case unsettled == nil:", to: "case unsettled == nil || PLANTED:"},
	{name: "the scheduler takes a worker without a lease for lost", file: "coordinator/sched/lost.go",
		from: "absence := w.absences", to: "SAME; if PLANTED { s.WorkerLost(s.now, w.ID) }"},
	{name: "the scheduler skips the quarantine", file: "coordinator/sched/lost.go",
		from: "a.quiet = s.now.Add(s.cfg.Quarantine)", to: "SAME; if PLANTED { a.quiet = s.now }"},
	{name: "the scheduler takes an aborted call for ended", file: "coordinator/sched/lost.go", rare: true,
		from: "case done != nil || a.worker.lost:", to: "case done != nil || a.worker.lost || PLANTED:"},
	{name: "the scheduler lets a later run overtake a call", file: "coordinator/sched/settle.go", rare: true,
		from: "entry.Unsettled = unsettled", to: "if !PLANTED { SAME }"},
	{name: "the scheduler repeats a change without a read", file: "coordinator/sched/settle.go",
		from: "c.unsure || ru.Unsure", to: "SAME && !PLANTED"},
	{name: "the scheduler drops a late result", file: "coordinator/sched/late.go",
		from: "entry.Writes = result.Writes", to: "if !PLANTED { SAME }"},
	{name: "the scheduler forgets an earlier owner's intents", file: "coordinator/sched/sched.go", replay: true,
		from: "s.adopt(intent)", to: "if !PLANTED { SAME }"},
	{name: "the scheduler lets a stranger's object be adopted", file: "coordinator/sched/look.go",
		from: "if !c.vacant {", to: "if !c.vacant && !PLANTED {"},

	{name: "the driver ends a run with calls in flight", file: "coordinator/driver/driver.go",
		from: "d.sched.Settled()", to: "(SAME || PLANTED)"},
	{name: "the driver keeps the recorded values from a new owner", file: "coordinator/driver/driver.go", replay: true,
		from: "request := d.cfg.Request\n", to: "SAME if PLANTED { d.cfg.Past.Values = nil }\n"},
	{name: "the driver answers with a value that is not committed", file: "coordinator/driver/values.go",
		from: "len(v.uncommitted) > 0", to: "SAME && !PLANTED"},
	{name: "the driver waits at an earlier owner's barrier", file: "coordinator/driver/barrier.go", rare: true,
		from: "func (b *barrier) name() string {", to: "SAME if PLANTED { return b.session };"},

	{name: "the worker obeys an earlier owner", file: "worker/attempts/attempts.go", rare: true,
		from: "if o.Epoch < r.epoch", to: "SAME && !PLANTED"},
	{name: "the worker forgets an attempt", file: "worker/attempts/attempts.go",
		from: "r.seen[pt.Attempt] = struct{}{}", to: "if !PLANTED { SAME }"},
	{name: "the worker starts a task without its lease", file: "worker/attempts/attempts.go",
		from: "if leased {", to: "if leased || PLANTED {"},
	{name: "the worker lets one answer overtake another", file: "worker/attempts/run.go", rare: true,
		from: "t.early[reply.Seq] = reply", to: "SAME; if PLANTED && !t.answered[reply.Ask] { t.answered[reply.Ask] = true; t.recent = append(t.recent, reply.Ask); due = append(due, reply) }"},

	{name: "Terraform evaluates uuid again after a takeover", file: "terraform/program/outside/functions.go", rare: true, replay: true,
		from: "return d.ownKey(name)", to: `if PLANTED && name == "uuid" { return d.host.Now().String() }; SAME`},
	{name: "Terraform makes a deferred read again after a takeover", file: "terraform/program/walk.go", replay: true,
		from: `call.Key = "read " + in.addr.String()`, to: "SAME; if PLANTED { call.Key += w.host.Now().String() }"},
	{name: "Terraform makes a pending create again", file: "terraform/program/pending.go",
		from: "func (a *applier) holdsCreate(addr addrs.Instance) bool {", to: "SAME if PLANTED { return false };"},
	{name: "Terraform overlooks a stranger's object", file: "terraform/executor/lifecycle/look.go",
		from: "if l.First", to: "SAME && !PLANTED"},

	{name: "Pulumi overlooks a stranger's object", file: "pulumi/executor/provider/look.go",
		from: "case job.First", to: "SAME && !PLANTED"},
	{name: "Pulumi closes a barrier without its children", file: "pulumi/program/session.go",
		from: "func (ss *sessions) drain(s *session, then func()) {", to: "SAME if PLANTED { then(); return };"},
	{name: "Pulumi gives a step another key after a takeover", file: "pulumi/program/work.go", replay: true,
		from: "c.Provider = p.seat", to: "SAME; if PLANTED && c.Effect != engine.Read { c.Key += w.host.Now().String() }"},
}

const plantVariable = "PLANTED_FAULT"

var replayLine = regexp.MustCompile(`replay with: go test \S+ -run '(\S+)' -v (.*)`)

// One build has all the faults, each behind a switch. The product's files stay as they are.
func TestPlantedFaultsAreCaught(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "planted.test")
	if out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", writeOverlay(t), "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("the planted faults no longer compile; bring them up to date in planted_test.go: %v\n%s", err, out)
	}
	run := func(fault string, args ...string) (string, error) {
		cmd := exec.Command(binary, args...)
		cmd.Env = append(os.Environ(), plantVariable+"="+fault)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) {
			if p.rare && *schedules == quickShare() {
				t.Skip("`make simulate` looks for it")
			}
			test := "^TestSchedules$"
			if p.replay {
				test = "^TestTakeoverAfterEveryWrite$/" + p.language()
			}
			out, _ := run(p.name, "-test.run", test, "-schedules", "2000", "-projects", "25")
			replay := replayLine.FindStringSubmatchIndex(out)
			if replay == nil {
				t.Fatalf("the simulation found nothing wrong:\n%s", out)
			}
			t.Log(out[:replay[1]])
			args := append([]string{"-test.run", out[replay[2]:replay[3]]}, strings.Fields(out[replay[4]:replay[5]])...)
			if out, err := run("none", args...); err != nil {
				t.Errorf("that schedule fails without the fault too:\n%s", out)
			}
		})
	}
}

// language is the one whose projects are to be taken over.
func (p plant) language() string {
	if strings.HasPrefix(p.file, "pulumi/") {
		return "pulumi"
	}
	return "terraform"
}

// writeOverlay returns the file for go's -overlay.
func writeOverlay(t *testing.T) string {
	sources := map[string]string{}
	for _, p := range plants {
		path := must(filepath.Abs(filepath.Join("../../internal", p.file)))
		if sources[path] == "" {
			source, _ := os.ReadFile(path) // a file that has gone is reported below
			sources[path] = string(source)
		}
		if n := strings.Count(sources[path], p.from); n != 1 {
			t.Fatalf("the fault %q can no longer be planted: internal/%s has %q %d times, not once. Bring it up to date in planted_test.go.", p.name, p.file, p.from, n)
		}
		to := strings.NewReplacer("SAME", p.from, "PLANTED", fmt.Sprintf("(plantedFault == %q)", p.name)).Replace(p.to)
		sources[path] = strings.Replace(sources[path], p.from, to, 1)
		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "planted.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar plantedFault = os.Getenv(%q)\n", filepath.Base(dir), plantVariable)
	}
	dir := t.TempDir()
	replacements := map[string]string{}
	for path, source := range sources {
		replacements[path] = filepath.Join(dir, fmt.Sprint(len(replacements), ".go"))
		check(os.WriteFile(replacements[path], []byte(source), 0o600))
	}
	overlay := filepath.Join(dir, "overlay.json")
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replacements})), 0o600))
	return overlay
}
