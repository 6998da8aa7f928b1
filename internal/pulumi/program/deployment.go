package program

import (
	"maps"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// deployment is one preview or one update. It puts the parts together, and takes
// them through the stages: loading, refreshing, registering, deleting.
//
// Invariants:
//   - The deletes begin only when the program has ended well, every request has been
//     answered, and no call or commit is under way.
//   - A deployment that has failed ends when no call or commit is under way.
type deployment struct {
	in   *task.Input
	done func(*deployment)

	report     *report
	work       *work
	stack      *inventory
	targets    *targets
	paths      *paths
	providers  *providers
	components *components
	sessions   *sessions
	hooks      *hooks
	deleter    *deleter
	stepper    *stepper
	monitor    *monitor

	// programEnded says that the program has ended well, or that none is to run.
	programEnded bool
	// expected is the sessions' activity at that end. After a takeover the end may be
	// heard before a late child is, which must not be taken for removed.
	expected int
	// program is its session until that has ended, and whenExited then goes on.
	program    *session
	whenExited func()
	// impatient says that the deployment has failed, and has set a time by which its hooks must end.
	impatient bool
}

// newDeployment takes in approved the origins of what may be deleted; nil allows all.
func newDeployment(host engine.Host, in *task.Input, preview bool, approved map[string]bool, done func(*deployment)) *deployment {
	d := &deployment{in: in, done: done}
	d.report = newReport(in.Operation, preview)
	d.work = newWork(host, in, d.report, preview, d.advance)
	d.stack = newInventory(d.work, &in.Project)
	if in.Operation == task.Check {
		// A check begins afresh.
		maps.DeleteFunc(d.stack.pending, func(_ string, p engine.Pending) bool { return p.Forgotten })
	}
	d.targets = &targets{work: d.work, stack: d.stack, in: in}
	d.paths = newPaths(host.Run().Fleet, &in.Project, preview)
	d.providers = newProviders(d.work, d.stack, d.paths)
	d.components = &components{work: d.work, stack: d.stack, byURN: map[string]*session{}}
	d.sessions = &sessions{work: d.work, stack: d.stack, components: d.components, running: map[string]*session{}}
	d.hooks = newHooks(d.work, in.Project.Secrets)
	d.deleter = &deleter{work: d.work, stack: d.stack, providers: d.providers, sessions: d.sessions, hooks: d.hooks,
		approved: approved, condemned: map[string]bool{}}
	d.stepper = &stepper{work: d.work, stack: d.stack, targets: d.targets, providers: d.providers, deleter: d.deleter, hooks: d.hooks,
		observing: in.RunProgram && (in.Operation == task.Refresh || in.Operation == task.Destroy),
		cascades:  &cascades{work: d.work, stack: d.stack, providers: d.providers, deleter: d.deleter},
		finder:    newFinder(d.work, d.stack, d.providers)}
	d.monitor = &monitor{work: d.work, stack: d.stack, providers: d.providers, components: d.components, sessions: d.sessions,
		stepper: d.stepper, transforms: &transforms{work: d.work}}
	if in.Operation == task.Check {
		d.stepper.checker = &checker{stepper: d.stepper}
	}
	// These two are the only ways from a part to one below it.
	d.sessions.serve = d.monitor.serve
	d.providers.registerDefault = d.monitor.registerDefault
	return d
}

func (d *deployment) start() {
	defer d.advance()
	var err error
	d.stepper.naming, err = parseNaming(&d.in.Project)
	if err != nil {
		d.work.failf("", "The configuration value "+namingKey+" is not valid", "%v", err)
		return
	}
	d.stack.loadAndMend("mend", d.work.host.Records(), func() {
		switch {
		case d.in.Operation != task.Refresh && !d.in.RefreshFirst:
			d.operate()
		case d.in.RunProgram:
			d.stepper.refresh = newRefresh(d.work, d.stack, d.providers)
			d.operate()
		default:
			newRefresh(d.work, d.stack, d.providers).all(d.targets.covered(), d.operate)
		}
	})
}

func (d *deployment) operate() {
	switch d.in.Operation {
	case task.Up, task.Check:
		d.stepper.finder.settleEarlier(d.runProgram)
	case task.Destroy:
		d.stepper.finder.settleEarlier(func() {
			d.stepper.adoptForDestroy(func() { d.observeOr(func() { d.programEnded = true }) })
		})
	case task.Resolve:
		d.stepper.resolve(d.in.Adopt, d.end)
	case task.Import:
		all := d.in.Adoptions
		if d.in.Adopt.ID != "" {
			all = append(all, d.in.Adopt)
		}
		d.stepper.importAll(all, d.end)
	case task.Refresh:
		d.observeOr(d.endRefresh)
	default:
		d.work.failf("", "The coordinator cannot do this", "It knows no operation %q; is it older than the CLI?", d.in.Operation)
	}
}

// observeOr runs the program if a refresh or destroy is to do so, and else goes on without.
func (d *deployment) observeOr(without func()) {
	if d.stepper.observing {
		d.runProgram()
	} else {
		without()
	}
}

func (d *deployment) endRefresh() {
	d.targets.checkPatterns()
	if !d.work.halted {
		d.stepper.settlePending(d.in, d.dismissProgram)
	}
}

func (d *deployment) runProgram() {
	program := &session{key: d.work.phase + "/program", address: d.in.Project.Name}
	program.seat = d.providers.newSeat(program.key, "pulumi-program", true, task.Spec{})
	program.seat.Single = true
	program.finished = func(data []byte) {
		activity, err := task.Decode[int](data)
		if err != nil {
			d.work.failf(program.address, "A worker's answer cannot be read", "%v", err)
			return
		}
		d.programEnded = true
		d.expected = *activity
	}
	d.program = program
	d.sessions.start(program, task.SessionJob{}, func(data []byte) {
		d.program = nil
		program.finished(data)
		if d.whenExited != nil {
			d.whenExited()
		}
	})
}

// dismissProgram ends the deployment, after a program that has stayed for its hooks has exited.
func (d *deployment) dismissProgram() {
	if d.program == nil {
		d.end()
		return
	}
	d.whenExited = d.end
	d.program.dismiss()
	d.program.dismiss = nil
}

// hookPatience is how long a deployment that has failed waits for its hooks. One that waits
// for a request of the program's would never end, since those are no longer answered.
const hookPatience = 30 * time.Second

func (d *deployment) endHalted() {
	switch {
	case d.work.busy == 0:
		d.end()
	case d.work.busy == d.hooks.running && !d.impatient:
		d.impatient = true
		d.work.host.After(hookPatience, d.end)
	}
}

// advance runs after every event, and takes the next stage when its time has come.
func (d *deployment) advance() {
	switch w := d.work; {
	case w.stage == ended:
	case w.halted:
		d.endHalted()
	case d.sessions.unanswered > 0:
	case d.sessions.whenIdle != nil:
		d.sessions.replyIdle()
	case w.stage == registering && w.busy == 0 && d.programEnded && d.sessions.activity >= d.expected:
		d.beginDeletes()
	}
}

// closing is how things stood with the components when the deletes began.
type closing struct {
	Registrations int `msgpack:"registrations"`
	// Working has the URNs of those whose plugins had something under way.
	Working []string `msgpack:"working,omitempty"`
	// Broken says that one had logged an error.
	Broken bool `msgpack:"broken,omitempty"`
}

func (d *deployment) beginDeletes() {
	// A component may go on at any time, so a later owner must draw the line where the first did.
	at := recorded(d.work, "closing", func() closing {
		return closing{Registrations: d.sessions.registrations, Working: d.components.working(), Broken: d.sessions.broken}
	})
	switch {
	case d.sessions.registrations < at.Registrations:
		return
	case d.sessions.registrations > at.Registrations:
		d.sessions.failLate("", "A component's child")
	default:
		d.work.stage = deleting
		d.monitor.saveOutputs(func() {
			if d.stepper.observing {
				d.afterRerun(at)
			} else {
				d.sweep(at)
			}
		})
	}
	d.advance()
}

func (d *deployment) sweep(at closing) {
	if d.stepper.heldBack {
		d.dismissProgram()
		return
	}
	s := sweep{work: d.work, stack: d.stack, targets: d.targets, providers: d.providers, components: d.components, deleter: d.deleter, closing: at,
		rerun: d.stepper.observing}
	s.start(d.dismissProgram)
}

func (d *deployment) end() {
	if d.work.stage == ended {
		return
	}
	d.work.stage = ended
	if root := d.monitor.root; root != nil {
		d.work.events.gaveOutputs(root)
	}
	d.work.events.flush()
	d.report.conclude(d.work.halted || d.stepper.heldBack || d.report.failed())
	if d.work.halted && !d.report.failed() {
		cancelled := diag.Errorf("The "+d.work.phase+" was cancelled", "What had been started was finished and recorded.")
		d.report.diags = append(d.report.diags, cancelled...)
	}
	d.done(d)
}

// close ends the sessions and seats of a deployment that went well.
func (d *deployment) close(then func()) {
	d.sessions.close(func() {
		d.providers.release()
		then()
	})
}
