package program

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// thing is a resource of a generated program. A change of any input replaces it.
type thing struct {
	name        string
	version     int
	needs       []string
	deleteFirst bool
}

func generate(random *rand.Rand) (program []thing) {
	for _, i := range random.Perm(7)[:5+random.IntN(3)] {
		t := thing{name: fmt.Sprint("t", i), version: random.IntN(2), deleteFirst: random.IntN(2) == 0}
		for _, earlier := range program {
			if random.IntN(3) == 0 {
				t.needs = append(t.needs, earlier.name)
			}
		}
		program = append(program, t)
	}
	return program
}

// world is what outlasts a run's owner: the journal, the stack, the cloud, and the program on its worker.
type world struct {
	found, stack map[string][]byte
	cloud        map[string]bool
	made         int

	journal  map[string]engine.Outcome
	recorded map[string][]byte

	program []thing
	asks    []sentAsk
	// ids has those that the program has been told.
	ids map[string]string
}

type sentAsk struct {
	name string
	data []byte
	// after names the registrations that had been answered when it was sent.
	after []string
}

func (w *world) begin(program []thing) {
	*w = world{found: maps.Clone(w.stack), stack: w.stack, cloud: w.cloud, made: w.made,
		journal: map[string]engine.Outcome{}, recorded: map[string][]byte{}, program: program, ids: map[string]string{}}
}

func (w *world) commit(key string, o engine.Outcome) {
	w.journal[key] = o
	for _, write := range o.Writes {
		w.stack[write.Key] = write.Value
		if write.Value == nil {
			delete(w.stack, write.Key)
		}
	}
}

// register has the program send the registrations whose inputs it knows.
func (w *world) register() {
	for _, t := range w.program {
		sent := slices.ContainsFunc(w.asks, func(a sentAsk) bool { return a.name == t.name })
		if sent || slices.ContainsFunc(t.needs, func(name string) bool { return w.ids[name] == "" }) {
			continue
		}
		inputs := value.Map{"version": float64(t.version)}
		req := &pulumirpc.RegisterResourceRequest{Type: "toy:index:Thing", Name: t.name, Custom: true, DeleteBeforeReplace: t.deleteFirst,
			PropertyDependencies: map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{"version": {}}}
		for _, name := range t.needs {
			inputs[name] = w.ids[name]
			req.PropertyDependencies[name] = &pulumirpc.RegisterResourceRequest_PropertyDependencies{Urns: []string{urn.New("dev", "demo", "", req.Type, name)}}
		}
		req.Object = value.ToStruct(inputs)
		body, _ := proto.Marshal(req)
		w.asks = append(w.asks, sentAsk{t.name, task.Encode(task.Ask{Kind: task.AskRegister, Body: body}), slices.Collect(maps.Keys(w.ids))})
	}
}

// provide does a provider's job.
func (w *world) provide(t *testing.T, job *task.Job) (result engine.Result) {
	switch {
	case job.Plan != nil:
		plan := task.Plan{Op: task.OpCreate, Inputs: job.Plan.New.Inputs}
		if old := job.Plan.Old; old != nil && !old.Missing && value.Equal(old.Inputs, plan.Inputs) {
			plan.Op = task.OpSame
		} else if old != nil {
			plan.Op = task.OpReplace
		}
		result.Data = task.Encode(plan)
	case job.Probe != nil:
		// Some dependents survive, so that a cascade hands objects on to the next.
		op := map[bool]task.Op{true: task.OpReplace, false: task.OpUpdate}[job.Probe.Inputs["version"] == 0.0]
		result.Data = task.Encode(task.Plan{Op: op})
	case job.Apply != nil:
		w.made++
		job.Apply.New.ID = fmt.Sprint(urn.Name(job.Apply.New.URN), "-", w.made)
		w.cloud[job.Apply.New.ID] = true
		result.Writes = append(job.Apply.Also, job.Apply.New.Put())
	case job.Delete != nil:
		if !w.cloud[job.Delete.Old.ID] {
			t.Fatalf("%s is deleted twice", job.Delete.Old.ID)
		}
		delete(w.cloud, job.Delete.Old.ID)
		result.Writes = []engine.Write{job.Delete.Then}
	}
	return result
}

// owner is a host that gives the program its events in a random order.
type owner struct {
	engine.Host
	*world
	t       *testing.T
	events  []func()
	summary *engine.Summary

	session  engine.Call
	ended    func(engine.Outcome)
	heard    int
	answered map[string]bool
}

func (o *owner) Run() engine.Run {
	in := task.Input{Project: task.Project{Name: "demo", Stack: "dev"}, Operation: task.Up, SkipPreview: true}
	return engine.Run{ID: "run", Resumable: true, Input: task.Encode(in)}
}

func (o *owner) later(f func())                                            { o.events = append(o.events, f) }
func (o *owner) Records() map[string][]byte                                { return o.found }
func (o *owner) Pending() []engine.Pending                                 { return nil }
func (o *owner) Saved(string) []byte                                       { return nil }
func (o *owner) Show(string, []byte)                                       {}
func (o *owner) Batched(string) bool                                       { return false }
func (o *owner) StopChanges(why diag.List)                                 { o.t.Fatalf("the run fails: %v", why) }
func (o *owner) Finish(s engine.Summary)                                   { o.summary = &s }
func (o *owner) Approve(_ bool, done func(bool))                           { o.later(func() { done(true) }) }
func (o *owner) Locate(string, string, func() engine.Scope) engine.Locator { return engine.Locator{} }

func (o *owner) CheckPolicy(_ []engine.Use, done func(diag.List)) { o.later(func() { done(nil) }) }

func (o *owner) After(d time.Duration, f func()) {
	if d == 0 {
		o.later(f)
	}
}

func (o *owner) Record(key string, take func() []byte) []byte {
	if o.recorded[key] == nil {
		o.recorded[key] = take()
	}
	return o.recorded[key]
}

func (o *owner) Commit(key string, e engine.Edit, done func()) {
	o.later(func() {
		if _, ok := o.journal[key]; !ok {
			o.commit(key, engine.Outcome{Result: engine.Result{Writes: e.Writes}})
		}
		done()
	})
}

func (o *owner) Call(c engine.Call, done func(engine.Outcome)) {
	if c.Effect == engine.Session {
		o.session, o.ended = c, done
		return
	}
	if c.Key == "" {
		o.t.Fatalf("a call about %s has no key", c.Address)
	}
	o.later(func() {
		if _, ok := o.journal[c.Key]; !ok {
			job, _ := task.Decode[task.Job](c.Payload)
			o.commit(c.Key, engine.Outcome{Result: o.provide(o.t, job)})
		}
		done(o.journal[c.Key])
	})
}

// nextFromProgram returns the program's next event, or nil if it must wait.
func (o *owner) nextFromProgram() func() {
	o.register()
	switch {
	case o.ended == nil:
	case o.heard < len(o.asks) && !slices.ContainsFunc(o.asks[o.heard].after, func(name string) bool { return !o.answered[name] }):
		return func() {
			ask := o.asks[o.heard]
			o.heard++
			o.session.OnAsk(ask.data, func(data []byte) { o.answer(ask.name, data) })
		}
	case len(o.answered) == len(o.program):
		return func() {
			ended := o.ended
			o.ended = nil
			ended(engine.Outcome{Result: engine.Result{Data: task.Encode(len(o.asks))}})
		}
	}
	return nil
}

func (o *owner) answer(name string, data []byte) {
	reply, _ := task.Decode[task.Reply](data)
	var resp pulumirpc.RegisterResourceResponse
	if err := proto.Unmarshal(reply.Body, &resp); err != nil || o.ids[name] != "" && o.ids[name] != resp.Id {
		o.t.Fatalf("%s had the id %q, and now has %q (%v)", name, o.ids[name], resp.Id, err)
	}
	o.ids[name] = resp.Id
	o.answered[name] = true
}

// own runs the program from the top until it ends, or for so many events.
func (w *world) own(t *testing.T, random *rand.Rand, events int) {
	o := &owner{world: w, t: t, answered: map[string]bool{}}
	Program(o)
	for ; o.summary == nil && events > 0; events-- {
		fromProgram := o.nextFromProgram()
		switch {
		case fromProgram != nil && (len(o.events) == 0 || random.IntN(3) == 0):
			fromProgram()
		case len(o.events) == 0:
			t.Fatal("the run waits for nothing")
		default:
			i := random.IntN(len(o.events))
			event := o.events[i]
			o.events = slices.Delete(o.events, i, i+1)
			event()
		}
	}
}

func TestALaterOwnerDecidesAsTheFirstDid(t *testing.T) {
	const toTheEnd = 1 << 20
	cascaded := 0
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := &world{stack: map[string][]byte{}, cloud: map[string]bool{}}
			w.begin(generate(random))
			w.own(t, random, toTheEnd)

			w.begin(generate(random))
			w.own(t, random, random.IntN(40))
			w.own(t, random, random.IntN(40))
			w.own(t, random, toTheEnd)
			w.checkSound(t)

			journal := slices.Sorted(maps.Keys(w.journal))
			w.own(t, random, toTheEnd)
			if again := slices.Sorted(maps.Keys(w.journal)); !slices.Equal(again, journal) {
				t.Fatalf("a replay of\n%s\nmade\n%s", strings.Join(journal, "\n"), strings.Join(again, "\n"))
			}
			if slices.ContainsFunc(journal, func(key string) bool { return strings.HasPrefix(key, "probe/") }) {
				cascaded++
			}
		})
	}
	if cascaded < 75 {
		t.Errorf("only %d programs had a cascade", cascaded)
	}
}

// checkSound wants the cloud, the stack and the program to have the same objects.
func (w *world) checkSound(t *testing.T) {
	stack, err := record.Load(w.stack)
	if err != nil {
		t.Fatal(err)
	}
	var stored []string
	for _, r := range stack.Resources {
		if r.Managed() {
			stored = append(stored, r.ID)
		}
	}
	slices.Sort(stored)
	if cloud, told := slices.Sorted(maps.Keys(w.cloud)), slices.Sorted(maps.Values(w.ids)); !slices.Equal(cloud, stored) || !slices.Equal(cloud, told) {
		t.Fatalf("the cloud has %v, the stack %v, and the program was told %v", cloud, stored, told)
	}
}
