package program

import (
	"strconv"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// session is user code with a monitor of its own: the program, a Construct or a Call.
type session struct {
	key, address string
	seat         *engine.Provider
	// outer is the session within which this one was asked for; the program has none.
	outer *session
	depth int
	paths []engine.Path
	asks  int
	// settled takes the response of the Construct or Call when the barrier closes.
	settled func(response []byte)
	settle  time.Duration
	// goal is the registration that a Construct serves.
	goal *goal
	// construction digests what a Construct is given, and its plugin.
	construction string
	// working says that its plugin has something under way, and so may register more.
	working bool

	barrier engine.Barrier
	// children are the requests that the barrier waits for, and activity grows as they come.
	children map[string]bool
	activity int
	onDrain  func()
	closed   bool
	// dismiss lets the monitor close.
	dismiss func()
}

// relay is what a deployment knows of its sessions.
type relay struct {
	sessions map[*session]bool
	// constructs has the sessions of remote components by URN.
	constructs map[string]*session
	// open counts the requests in flight on all monitors, and activity all that have come.
	open, activity int
	// expected is the activity at the program's end. In a replay, that end may be
	// heard before a late child is, which must not be taken for removed.
	expected   int
	whenIdle   func(task.Reply)
	whenClosed func()
	// logged are the errors that user code has logged.
	logged []string
	// failing says that the program may be about to fail, and broken that a component has.
	failing, broken bool
	// strays wait, by its URN, for a parent that has not been registered.
	strays map[string][]func()

	transforms, invokeTransforms []callback
}

func newRelay() relay {
	return relay{sessions: map[*session]bool{}, constructs: map[string]*session{}, strays: map[string][]func(){}}
}

func (d *deployment) runProgram() {
	s := &session{key: d.phase + "/program", address: d.project.Name}
	s.seat = d.newSeat(s.key, "pulumi-program", true, task.Spec{})
	s.seat.Single = true
	d.startSession(s, task.SessionJob{}, func(data []byte) {
		if requests, err := task.Decode[int](data); err != nil {
			d.failf(s.address, "A worker's answer cannot be read", "%v", err)
		} else {
			d.registered, d.expected = true, *requests
		}
	})
}

func (d *deployment) startSession(s *session, job task.SessionJob, ended func(data []byte)) {
	job.Key, s.children = s.key, map[string]bool{}
	d.sessions[s] = true
	c := engine.Call{Key: s.key, Provider: s.seat, Effect: engine.Session, Payload: task.Encode(task.Job{Session: &job}), Address: s.address}
	if s.outer != nil {
		c.Parent = s.outer.key
	}
	c.Paths = s.paths
	if s.goal != nil {
		c.Type = s.goal.req.Type
	}
	c.OnAsk = func(data []byte, reply func([]byte)) {
		d.onAsk(s, data, func(r task.Reply) { reply(task.Encode(r)) })
		d.advance()
	}
	d.host.Call(c, func(o engine.Outcome) {
		delete(d.sessions, s)
		if d.ended {
			d.checkClosed()
			return
		}
		if d.succeeded(o, s.address) {
			ended(o.Data)
		}
		d.advance()
	})
}

// close ends the sessions and seats of a deployment that went well.
func (d *deployment) close(then func()) {
	d.whenClosed = then
	for s := range d.sessions {
		if s.dismiss != nil {
			s.dismiss()
		}
	}
	d.checkClosed()
}

func (d *deployment) checkClosed() {
	if then := d.whenClosed; then != nil && len(d.sessions) == 0 {
		d.whenClosed = nil
		for _, seat := range d.seats {
			d.host.Release(seat)
		}
		then()
	}
}

func (d *deployment) onAsk(s *session, data []byte, reply func(task.Reply)) {
	s.asks++
	ask, err := task.Decode[task.Ask](data)
	if err != nil {
		d.failf(s.address, "A monitor's request cannot be read", "%v", err)
		return
	}
	switch ask.Kind {
	case task.AskRested:
		s.working = false
		d.activity++
		reply(task.Reply{})
	case task.AskStarted:
		// An older worker sends no body, and so tells nothing of its plugin.
		started, _ := task.Decode[task.Started](ask.Body)
		s.construction = digest(s.construction, started.Plugin)
		s.working = started.TellsRest
		s.barrier = d.host.Barrier(s.key)
		for child := range s.children {
			s.barrier.Add(child)
		}
		reply(task.Reply{})
	case task.AskIdle:
		if s.outer == nil {
			d.whenIdle = reply
		} else {
			d.drain(s, func() { reply(task.Reply{Activity: s.activity, Quiet: s.settle}) })
		}
	case task.AskSettled:
		s.dismiss = func() { reply(task.Reply{}) }
		d.drain(s, func() {
			s.closed = true
			s.settled(ask.Body)
		})
	case task.AskFailing:
		if len(d.logged) < mostDiags {
			d.logged = append(d.logged, string(ask.Body))
		}
		// Node goes on registering for a while after an uncaught exception, which it logs.
		d.failing = d.failing || d.project.Runtime.Name == "nodejs"
		d.broken = d.broken || s.outer != nil
		reply(task.Reply{})
	case task.AskRefused:
		d.failf(s.address, "The program cannot be run", "%s", ask.Body)
	default:
		d.serve(&request{d: d, id: s.key + "#" + strconv.Itoa(s.asks), from: s, reply: reply}, ask)
	}
}

// drain runs then once the session has no child in flight, here and in etcd.
func (d *deployment) drain(s *session, then func()) {
	if len(s.children) > 0 {
		s.onDrain = func() { d.drain(s, then) }
		return
	}
	if s.activity == 0 {
		then()
		return
	}
	s.barrier.Wait(func(err error) {
		switch {
		case err != nil:
			d.failf(s.address, "The component's worker was lost", "%v", err)
		case len(s.children) > 0:
			d.drain(s, then)
		default:
			then()
		}
		d.advance()
	})
}

// finalQuiet is how long all monitors must be silent before a run with a remote component goes on to its deletes.
const finalQuiet = time.Second

func (d *deployment) replyIdle() {
	r := task.Reply{Activity: d.activity}
	if len(d.constructs) > 0 {
		r.Quiet = finalQuiet
		if d.missesChild() || d.anyWorking() {
			r.Quiet = max(finalQuiet, d.host.Run().Grace)
		}
	}
	reply := d.whenIdle
	d.whenIdle = nil
	reply(r)
}
