package program

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// session is user code with a monitor of its own: the program, a Construct or a Call.
type session struct {
	key, address string
	seat         *engine.Provider
	paths        []engine.Path
	// outer is the session within which this one was asked for; the program has none.
	outer *session
	depth int
	// asks counts those that have come from its monitor.
	asks int

	// goal is the registration that a Construct serves.
	goal *goal
	// construction digests what a Construct is given, and its plugin.
	construction string
	// working says that its plugin has something under way, and so may register more.
	working bool

	barrier engine.Barrier
	// children has the ids of the requests that the barrier waits for.
	children map[string]bool
	// activity counts all the children that there have been.
	activity int
	// settle is how long the barrier stays open after the last of them.
	settle time.Duration
	// onDrain waits for children to be empty.
	onDrain func()
	// settled takes the response of the Construct or Call when the barrier closes.
	settled func(response []byte)
	closed  bool
	// dismiss lets the monitor close.
	dismiss func()
	// finished, for the program, takes its result early if it stays to serve its hooks.
	finished func(result []byte)
}

// sessions runs user code, and passes its requests on to be served.
//
// Invariants:
//   - A barrier closes only when all the requests under it are answered, here and in etcd.
//   - A monitor stays open until the deployment ends, so a late child is still heard.
//   - No request is served once the deletes have begun.
type sessions struct {
	work       *work
	stack      *inventory
	components *components
	serve      func(*request, *task.Ask)

	// running goes by key.
	running map[string]*session
	// unanswered counts the requests in flight on all monitors.
	unanswered int
	// activity grows with every request, and whenever a plugin comes to rest.
	activity int
	// registrations counts the requests that register a resource.
	registrations int
	// whenIdle answers the program's monitor, which has asked to hear when nothing is in flight.
	whenIdle   func(task.Reply)
	whenClosed func()
	// failing says that the program may be about to fail.
	failing bool
	// broken says that a component has logged an error.
	broken bool
}

// start runs a session. done gets its result if it ends well before the deployment does.
func (ss *sessions) start(s *session, job task.SessionJob, done func(data []byte)) {
	job.Key = s.key
	s.children = map[string]bool{}
	ss.running[s.key] = s
	c := engine.Call{Key: s.key, Provider: s.seat, Effect: engine.Session, Payload: task.Encode(task.Job{Session: &job}), Address: s.address, Paths: s.paths}
	if s.outer != nil {
		c.Parent = s.outer.key
	}
	if s.goal != nil {
		c.Type = s.goal.req.Type
	}
	c.OnAsk = func(data []byte, reply func([]byte)) {
		ss.onAsk(s, data, func(r task.Reply) { reply(task.Encode(r)) })
		ss.work.advance()
	}
	ss.work.host.Call(c, func(o engine.Outcome) {
		delete(ss.running, s.key)
		if ss.work.stage == ended {
			ss.checkClosed()
			return
		}
		ss.work.hear(o, s.address)
		if o.Status == engine.OK {
			done(o.Data)
		}
		ss.work.advance()
	})
}

// close dismisses the monitors, and runs then when all sessions have ended.
func (ss *sessions) close(then func()) {
	ss.whenClosed = then
	for _, key := range slices.Sorted(maps.Keys(ss.running)) {
		if dismiss := ss.running[key].dismiss; dismiss != nil {
			dismiss()
		}
	}
	ss.checkClosed()
}

func (ss *sessions) checkClosed() {
	if then := ss.whenClosed; then != nil && len(ss.running) == 0 {
		ss.whenClosed = nil
		then()
	}
}

func (ss *sessions) onAsk(s *session, data []byte, reply func(task.Reply)) {
	s.asks++
	ask, err := task.Decode[task.Ask](data)
	if err != nil {
		ss.work.failf(s.address, "A monitor's request cannot be read", "%v", err)
		return
	}
	switch ask.Kind {
	case task.AskStarted:
		ss.started(s, ask.Body)
		reply(task.Reply{})
	case task.AskIdle:
		if s.outer == nil {
			ss.whenIdle = reply
		} else {
			ss.drain(s, func() { reply(task.Reply{Activity: s.activity, Quiet: s.settle}) })
		}
	case task.AskSettled:
		s.dismiss = func() { reply(task.Reply{}) }
		ss.drain(s, func() {
			s.closed = true
			s.settled(ask.Body)
		})
	case task.AskFinished:
		// Only its exit tells whether a program that has logged an error has failed.
		if len(ss.work.report.logged) > 0 {
			reply(task.Reply{})
			return
		}
		s.dismiss = func() { reply(task.Reply{}) }
		s.finished(ask.Body)
	case task.AskRested:
		s.working = false
		ss.activity++
		reply(task.Reply{})
	case task.AskFailing:
		ss.work.report.log(string(ask.Body))
		// Node goes on registering for a while after an uncaught exception, which it logs.
		ss.failing = ss.failing || ss.stack.project.Runtime.Name == "nodejs"
		ss.broken = ss.broken || s.outer != nil
		reply(task.Reply{})
	case task.AskRefused:
		ss.work.failf(s.address, "The program cannot be run", "%s", ask.Body)
	default:
		ss.admit(&request{sessions: ss, id: s.key + "#" + strconv.Itoa(s.asks), from: s, reply: reply}, ask)
	}
}

// started opens the barrier of a Construct or Call that is about to be sent.
func (ss *sessions) started(s *session, body []byte) {
	// An older worker sends no body, and so tells nothing of its plugin.
	started, _ := task.Decode[task.Started](body)
	s.construction = digest(s.construction, started.Plugin)
	s.working = started.TellsRest
	s.barrier = ss.work.host.Barrier(s.key)
	for _, child := range slices.Sorted(maps.Keys(s.children)) {
		s.barrier.Add(child)
	}
}

// admit has a request served, unless it is too late for that.
func (ss *sessions) admit(r *request, ask *task.Ask) {
	switch w := ss.work; {
	case w.stage == ended:
		r.reply(task.Reply{Error: "the run has ended"})
	case w.halted:
	case w.stage == deleting && ask.Kind == task.AskRegister:
		var req pulumirpc.RegisterResourceRequest
		_ = proto.Unmarshal(ask.Body, &req) // only for the message
		ss.failLate(r.from.address, fmt.Sprintf("%s %q", req.Type, req.Name))
	case w.stage == deleting:
		r.reply(task.Reply{Error: "the program has ended, and a delete hook cannot call the engine"})
	default:
		if ask.Kind == task.AskRegister {
			ss.registrations++
		}
		ss.serve(r, ask)
	}
}

func (ss *sessions) failLate(address, what string) {
	ss.work.failf(address, "A resource was registered too late",
		"%s came after the deletes had begun, and no more are started. Have the component wait for its children, "+
			"or raise `settle` or `grace` in the policy's construct block.", what)
}

// drain runs then once the session has no child in flight, here and in etcd.
func (ss *sessions) drain(s *session, then func()) {
	if len(s.children) > 0 {
		s.onDrain = func() { ss.drain(s, then) }
		return
	}
	if s.activity == 0 {
		then()
		return
	}
	s.barrier.Wait(func(err error) {
		switch {
		case err != nil:
			ss.work.failf(s.address, "The component's worker was lost", "%v", err)
		case len(s.children) > 0:
			ss.drain(s, then)
		default:
			then()
		}
		ss.work.advance()
	})
}

// replyIdle tells the program's monitor that nothing is in flight, and how long that must last.
func (ss *sessions) replyIdle() {
	reply := ss.whenIdle
	ss.whenIdle = nil
	reply(task.Reply{Activity: ss.activity, Quiet: ss.components.quiet()})
}

// afterDone runs then once the resource that a request names is done.
func (ss *sessions) afterDone(u string, then func()) {
	if n := ss.stack.nodes[u]; u == "" || n != nil && n.done {
		then()
		return
	}
	ss.stack.waiting[u] = append(ss.stack.waiting[u], then)
	if len(ss.stack.waiting[u]) == 1 {
		ss.expect(u)
	}
}

// parentPatience is how long all must stand still before a parent counts as missing.
const parentPatience = 30 * time.Second

// expect fails the deployment if a resource is never registered. After a takeover
// one monitor's requests may overtake another's, so it waits while anything moves.
func (ss *sessions) expect(u string) {
	missing := func() bool { return ss.stack.nodes[u] == nil && ss.work.stage != ended }
	fail := func() {
		ss.work.failf(u, "A parent is missing", "A resource names this one as its parent, but it was never registered.")
		ss.work.advance()
	}
	if !missing() {
		return
	}
	if len(ss.components.byURN) == 0 {
		fail()
		return
	}
	before := ss.activity
	ss.work.host.After(parentPatience, func() {
		if ss.activity != before || ss.work.busy > 0 {
			ss.expect(u)
		} else if missing() {
			fail()
		}
	})
}
