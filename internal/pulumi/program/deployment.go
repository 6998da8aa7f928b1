package program

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// object is a resource that the stack holds.
type object struct {
	*record.Resource
	// origin is the key under which the deployment found it, and by which a preview condemns it.
	origin string
	// order is greater than that of all that it needs.
	order int
	// claimedBy is the URN of the registration that has taken it over.
	claimedBy string
	// gone says that its record has been removed or superseded.
	gone bool
	// cascaded says that it must be made afresh because something it needs was deleted first.
	cascaded bool
	// locked makes its registration wait in waiting, while a cascade decides about it.
	locked  bool
	waiting func()
}

// deployment is one preview or one update.
type deployment struct {
	host    engine.Host
	in      *task.Input
	project *task.Project
	preview bool
	phase   string
	done    func(*deployment)

	records map[string][]byte
	stack   *record.Stack
	objects []*object
	byValue map[*record.Resource]*object
	pending map[string]engine.Pending
	// vanished has the URNs that a refresh has found gone.
	vanished map[string]bool

	nodes map[string]*node
	// renamed maps the URNs that aliases matched to the new ones.
	renamed map[string]string
	// outputs are those of root, the stack's own resource, once the program has given them.
	root    *node
	outputs value.Map
	registry
	relay
	cascades cascades
	paths    *paths
	tally

	// approved has the origins of what may be deleted; nil allows all. A preview fills condemned.
	approved, condemned map[string]bool

	diags diag.List
	// busy counts the calls and commits that are under way, without sessions.
	busy int
	// halted starts nothing more; the deployment ends when it is no longer busy.
	halted bool
	// incomplete says that a pending create has held part of the program back.
	incomplete bool
	// registered says that the program has ended well, and deleting that it can register no more.
	registered, deleting, ended bool
}

func newDeployment(host engine.Host, in *task.Input, preview bool, approved map[string]bool, done func(*deployment)) *deployment {
	d := &deployment{
		host: host, in: in, project: &in.Project, preview: preview, phase: "update", done: done,
		approved: approved, condemned: map[string]bool{}, pending: map[string]engine.Pending{},
		nodes: map[string]*node{}, renamed: map[string]string{},
		registry: newRegistry(), relay: newRelay(), tally: tally{counts: map[task.Op]int{}},
	}
	d.paths = newPaths(host.Run().Fleet, d.project, preview)
	if preview {
		d.phase = "preview"
	}
	for _, p := range host.Pending() {
		d.pending[p.Address] = p
	}
	return d
}

func (d *deployment) load(records map[string][]byte) (err error) {
	if d.stack, err = record.Load(records); err != nil {
		return err
	}
	// The command has checked this, unless it is an older one or the stack was claimed meanwhile.
	if id := d.stack.Identity; id != nil && id.Organization != d.project.Organization {
		return fmt.Errorf("it belongs to the organization %s, and not to %s", id.Organization, d.project.Organization)
	}
	d.records = records
	d.objects = make([]*object, len(d.stack.Resources))
	d.byValue = make(map[*record.Resource]*object, len(d.objects))
	for i, r := range d.stack.Resources {
		d.objects[i] = &object{Resource: r, origin: r.Key(), order: i}
		d.byValue[r] = d.objects[i]
	}
	return nil
}

// loadAndMend stores the mended references before anything else, since the
// aliases that made the mending possible are about to be overwritten.
func (d *deployment) loadAndMend(key string, records map[string][]byte, then func()) {
	if err := d.load(records); err != nil {
		d.fail(diag.Errorf("The stack cannot be read", "%v", err))
		return
	}
	d.commit(key, engine.Edit{Writes: d.stack.Repairs}, then)
}

func (d *deployment) start() {
	d.loadAndMend("mend", d.host.Records(), func() {
		if d.in.Operation == task.Refresh || d.in.RefreshFirst {
			d.refresh(d.operate)
		} else {
			d.operate()
		}
	})
	d.advance()
}

func (d *deployment) operate() {
	switch d.in.Operation {
	case task.Up:
		d.runProgram()
	case task.Destroy:
		d.registered = true
	case task.Resolve:
		d.resolve()
	case task.Import:
		d.importObject()
	case task.Refresh:
		d.checkPatterns()
		d.end()
	default:
		d.fail(diag.Errorf("The coordinator cannot do this", "It knows no operation %q; is it older than the CLI?", d.in.Operation))
	}
}

// advance runs after every event, and takes the next stage when its time has come.
func (d *deployment) advance() {
	switch {
	case d.ended:
	case d.halted:
		if d.busy == 0 {
			d.end()
		}
	case d.open > 0:
	case d.whenIdle != nil:
		d.replyIdle()
	case d.registered && d.activity >= d.expected && !d.deleting && d.busy == 0:
		d.deleting = true
		d.saveOutputs(d.deleteUnregistered)
		d.advance()
	}
}

func (d *deployment) end() {
	if d.ended {
		return
	}
	d.ended = true
	failed := d.halted || d.incomplete
	var logged diag.List
	for _, message := range d.logged {
		logged = append(logged, diag.Diagnostic{Warning: !failed, Summary: "The program reported an error", Detail: message})
	}
	d.diags = append(logged, d.diags...)
	if d.omitted > 0 {
		d.diags = append(d.diags, diag.Diagnostic{Warning: !d.diags.HasErrors(), Summary: fmt.Sprintf("%d more errors and warnings are not shown", d.omitted)})
	}
	if d.halted && !d.diags.HasErrors() {
		d.diags = append(d.diags, diag.Errorf("The "+d.phase+" was cancelled", "What had been started was finished and recorded.")...)
	}
	d.done(d)
}

// mostDiags keeps a run's summary from growing with the stack.
const mostDiags = 50

// note adds diagnostics without stopping anything.
func (d *deployment) note(diags diag.List) {
	for _, found := range diags {
		switch {
		case slices.Contains(d.diags, found):
		case len(d.diags) < mostDiags, !found.Warning && !d.diags.HasErrors():
			d.diags = append(d.diags, found)
		default:
			d.omitted++
		}
	}
}

// fail stops the deployment. Requests are left unanswered, as their senders are about to be stopped.
func (d *deployment) fail(diags diag.List) {
	d.note(diags)
	if !d.halted && !d.preview {
		d.host.StopChanges(d.diags)
	}
	d.halted = true
}

func (d *deployment) failf(address, summary, detail string, args ...any) {
	d.fail(diag.Errorf(summary, detail, args...).About(address))
}

// track returns a callback for work that is under way.
func (d *deployment) track(then func()) func() {
	d.busy++
	return func() {
		then()
		d.busy--
		d.advance()
	}
}

// commit makes an edit, except in a preview.
func (d *deployment) commit(key string, edit engine.Edit, then func()) {
	if d.preview || len(edit.Writes)+len(edit.Resolves) == 0 {
		then()
		return
	}
	d.host.Commit(key, edit, d.track(then))
}

// call sends a provider a job, and hands on its outcome whatever it is.
func (d *deployment) call(p *provider, c engine.Call, job task.Job, done func(engine.Outcome)) {
	var outcome engine.Outcome
	then := d.track(func() { done(outcome) })
	if p.builtin() {
		outcome.Result = d.builtin(&job)
		d.host.After(0, func() { d.commit(c.Key, engine.Edit{Writes: outcome.Writes}, then) })
		return
	}
	c.Provider, c.Payload, c.Harmless = p.seat, task.Encode(job), p.harmless()
	// The program may handle the failure of a function.
	c.Vital = !d.preview && job.Invoke == nil
	d.host.Call(c, func(o engine.Outcome) {
		outcome = o
		then()
	})
}

// succeeded fails the deployment unless the outcome is good.
func (d *deployment) succeeded(o engine.Outcome, address string) bool {
	switch o.Status {
	case engine.OK:
		d.note(o.Diags.About(address))
	case engine.NotStarted:
		d.fail(o.Diags)
	default:
		d.fail(o.Diags.About(address))
	}
	return o.Status == engine.OK
}

// query makes a call that changes nothing, and hands on its answer if it has one.
func query[T any](d *deployment, p *provider, c engine.Call, job task.Job, then func(*T)) {
	d.call(p, c, job, func(o engine.Outcome) {
		if !d.succeeded(o, c.Address) {
			return
		}
		if answer, err := task.Decode[T](o.Data); err != nil {
			d.failf(c.Address, "A worker's answer cannot be read", "%v", err)
		} else {
			then(answer)
		}
	})
}

// seed is random, but the same for a URN in the preview, the update and after a takeover.
func (d *deployment) seed(purpose, u string) []byte {
	sum := sha256.Sum256([]byte(d.host.Run().ID + "\x00" + d.host.Run().Started.UTC().String() + "\x00" + purpose + "\x00" + u))
	return sum[:]
}

func (d *deployment) newID(u string) string {
	if d.preview {
		return value.Unknown
	}
	return uuid.NewSHA1(uuid.Nil, d.seed("id", u)).String()
}
