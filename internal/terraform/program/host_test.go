package program_test

import (
	"crypto/rand"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// world is a stack and its folder. Its runs use the real executor, one call at a
// time, which lets a test choose the outcome of any call.
type world struct {
	t       testing.TB
	dir     string
	records map[string][]byte
	pending []engine.Pending
	stacks  map[string]map[string][]byte
	batched bool
	// outcome may answer a call in the executor's place.
	outcome func(engine.Call) *engine.Outcome
}

func newWorld(t testing.TB, files string) *world {
	w := &world{t: t, dir: t.TempDir(), records: map[string][]byte{}}
	w.write(files)
	return w
}

// write stores a txtar archive, whose comment is main.tf.
func (w *world) write(files string) {
	archive := txtar.Parse([]byte(files))
	for _, f := range append(archive.Files, txtar.File{Name: "main.tf", Data: archive.Comment}) {
		path := filepath.Join(w.dir, f.Name)
		w.must(os.MkdirAll(filepath.Dir(path), 0o755))
		w.must(os.WriteFile(path, f.Data, 0o644))
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) state() *tfstate.State {
	s, err := tfstate.FromRecords(w.records)
	w.must(err)
	return s
}

func (w *world) objects() (names []string) {
	for _, o := range w.state().Objects {
		name := o.Address.String()
		if o.Deposed != "" {
			name += " deposed"
		}
		names = append(names, name)
	}
	return names
}

// journal is what a run leaves for a coordinator that takes it over.
type journal struct {
	outcomes map[string]engine.Outcome
	saved    map[string][]byte
	// effects lists the calls with an effect that were made, in order.
	effects []string
}

type host struct {
	engine.Host
	*world
	*journal
	input   []byte
	found   map[string][]byte
	waiting []engine.Pending
	seats   map[string]engine.Seat
	queue   []func()
	// dieAfter is the number of effects after which the coordinator stops; 0 is never.
	dieAfter int

	summary  *engine.Summary
	planData []byte
	calls    int
}

func (w *world) newHost(in job.Input) *host {
	w.t.Helper()
	_, bundle, diags := config.Collect(w.dir, config.Options{})
	w.must(diags.Err())
	in.Bundle, in.Dir = bundle, w.dir
	return &host{
		world: w, input: in.Encode(), found: maps.Clone(w.records), waiting: slices.Clone(w.pending),
		journal: &journal{outcomes: map[string]engine.Outcome{}, saved: map[string][]byte{}},
	}
}

// play runs the program from the top.
func (h *host) play() *host {
	h.seats, h.queue = map[string]engine.Seat{}, nil
	program.Run(h)
	for len(h.queue) > 0 && (h.dieAfter == 0 || len(h.effects) < h.dieAfter) {
		next := h.queue[0]
		h.queue[0], h.queue = nil, h.queue[1:]
		next()
	}
	for _, seat := range h.seats {
		seat.Close()
	}
	if h.summary == nil && h.dieAfter == 0 {
		h.t.Fatal("the program has nothing left to do, and has not finished")
	}
	return h
}

// succeed runs an operation that must not fail.
func (w *world) succeed(in job.Input) *host {
	w.t.Helper()
	h := w.newHost(in).play()
	w.must(h.summary.Diags.Err())
	return h
}

func (w *world) apply() *host { w.t.Helper(); return w.succeed(job.Input{Operation: job.Apply}) }

// refuse runs an operation that must fail with some words.
func (w *world) refuse(in job.Input, words ...string) *host {
	w.t.Helper()
	h := w.newHost(in).play()
	err := h.summary.Diags.Err()
	for _, want := range words {
		if err == nil || !strings.Contains(err.Error(), want) {
			w.t.Fatalf("want an error with %q, got: %v", want, err)
		}
	}
	return h
}

func (h *host) plan() *plan.Plan {
	p, err := plan.Decode(h.planData)
	h.must(err)
	return p
}

func (h *host) later(f func()) { h.queue = append(h.queue, f) }

func (h *host) Run() engine.Run {
	return engine.Run{ID: "run", Input: h.input, Started: time.Unix(1e9, 0)}
}
func (h *host) Records() map[string][]byte                       { return h.found }
func (h *host) Pending() []engine.Pending                        { return h.waiting }
func (h *host) Files() engine.Files                              { return userfiles.Disk{Dir: h.dir} }
func (h *host) ReadStack(name string) (map[string][]byte, error) { return h.stacks[name], nil }
func (h *host) Now() time.Time                                   { return time.Now() }
func (h *host) Random() io.Reader                                { return rand.Reader }
func (h *host) Evaluating(string, hcl.Range)                     {}
func (h *host) Release(*engine.Provider)                         {}
func (h *host) After(_ time.Duration, f func())                  { h.later(f) }
func (h *host) Batched(string) bool                              { return h.batched }
func (h *host) Saved(name string) []byte                         { return h.saved[name] }
func (h *host) Approve(_ bool, done func(bool))                  { h.later(func() { done(true) }) }
func (h *host) Cancelled() bool                                  { return false }
func (h *host) StopChanges(diag.List)                            {}
func (h *host) Finish(s engine.Summary)                          { h.summary = &s }

func (h *host) Locate(string, string, func() engine.Scope) engine.Locator { return engine.Locator{} }

func (h *host) CheckPolicy(_ []engine.Use, done func(diag.List)) { h.later(func() { done(nil) }) }

func (h *host) Save(name string, encode func() []byte, done func()) {
	h.saved[name] = encode()
	h.later(done)
}

func (h *host) Show(_ string, message []byte) {
	m, err := job.DecodeMessage(message)
	if h.must(err); m.Plan != nil {
		h.planData = m.Plan
	}
}

func (h *host) Commit(key string, e engine.Edit, done func()) {
	if _, ok := h.outcomes[key]; !ok {
		h.outcomes[key] = engine.Outcome{}
		h.edit(e)
	}
	h.later(done)
}

func (h *host) edit(e engine.Edit) {
	for _, w := range e.Writes {
		if h.records[w.Key] = w.Value; len(w.Value) == 0 {
			delete(h.records, w.Key)
		}
	}
	h.pending = slices.DeleteFunc(h.pending, func(p engine.Pending) bool { return slices.Contains(e.Resolves, p.Address) })
}

func (h *host) Call(c engine.Call, done func(engine.Outcome)) { h.later(func() { done(h.Wait(c)) }) }

func (h *host) Wait(c engine.Call) engine.Outcome {
	if o, ok := h.outcomes[c.Key]; ok && c.Effect != engine.Read {
		return o
	}
	h.calls++
	o := h.execute(c)
	if c.Effect == engine.Read {
		return o
	}
	h.outcomes[c.Key] = o
	h.effects = append(h.effects, string(c.Action)+" "+strings.Fields(c.Address)[0])
	for _, w := range o.Writes {
		if !slices.Contains(c.Records, w.Key) {
			h.t.Errorf("%s wrote %s, which it had not announced", c.Key, w.Key)
		}
	}
	e := engine.Edit{Writes: o.Writes}
	if c.Resolves && len(o.Writes) > 0 {
		e.Resolves = []string{c.Address}
	}
	h.edit(e)
	if o.Status == engine.Unknown || o.ImportID != "" {
		h.pending = append(h.pending, engine.Pending{Address: c.Address, Type: c.Type, Action: c.Action, Holds: c.Holds, ImportID: o.ImportID})
	}
	return o
}

func (h *host) execute(c engine.Call) engine.Outcome {
	if h.outcome != nil {
		if o := h.outcome(c); o != nil {
			return *o
		}
	}
	if h.seats[c.Provider.Key] == nil {
		seat, err := executor.New(engine.Site{Dir: h.dir, Local: true, Env: os.Environ()}).Open(h.t.Context(), c.Provider.Spec)
		h.must(err)
		h.seats[c.Provider.Key] = seat
	}
	return engine.Outcome{Result: h.seats[c.Provider.Key].Run(h.t.Context(), engine.Job{Payload: c.Payload, Log: func(string) {}})}
}

// ending makes one call end with a status.
func ending(status engine.Status, action engine.Action, address string) func(engine.Call) *engine.Outcome {
	return func(c engine.Call) *engine.Outcome {
		if c.Action != action || c.Address != address {
			return nil
		}
		return &engine.Outcome{Result: engine.Result{Status: status, Diags: diag.Errorf("Injected", "fault")}}
	}
}

func equal(t testing.TB, got []string, want ...string) {
	t.Helper()
	if short := strings.ReplaceAll(strings.Join(got, ", "), "terraform_data.", ""); short != strings.Join(want, ", ") {
		t.Fatalf("got  %s\nwant %s", short, strings.Join(want, ", "))
	}
}
