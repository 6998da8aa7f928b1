// Package host runs a language's program, and is the engine.Host that it sees. It
// turns what the program asks for into Requests for the run's driver, and the
// driver's Replies into callbacks. All that needs the program's values happens
// here, such as the policy's keys, so that the driver evaluates nothing.
//
// A host has no clock, goroutine or network of its own. It talks through a Link:
// a pipe on a fleet, a pair of mailboxes when embedded, a Coroutine in a simulation.
//
// It keeps these invariants:
//   - Callbacks run one at a time, in the order of their replies, and never inside
//     a method of the host.
//   - A recorded value is sent to the driver before any request that may depend on it.
//   - After Finish or a crash, no callback runs and nothing more is sent.
package host

import (
	"io"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/policy"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// Config is what a host is given by the process that it runs in.
type Config struct {
	// Programs has the program of each language.
	Programs map[string]engine.Program
	// Now and Random are the clock and the chance that the program gets.
	Now    func() time.Time
	Random io.Reader
	// Window, if not 0, bounds in bytes the calls and values that are with the driver.
	Window int
	// Evaluating, if set, takes the calls of engine.Host.Evaluating.
	Evaluating func(address string, at hcl.Range)
}

// Link is a host's connection to its driver.
type Link interface {
	// Send passes requests on, to be handled in one step. It may keep the slice.
	Send([]Request)
	// Receive returns the replies that have come. If told to wait, it may block for
	// some. open is false once the driver has gone.
	Receive(wait bool) (replies []Reply, open bool)
}

// lump is how many requests are sent together while the program is busy: few enough
// that workers soon have work, and enough that the scheduler has a choice.
const lump = 128

// host implements engine.Host, for a run or for one stack of an estate.
type host struct {
	*connection
	folder string
	start  Start
	rules  *policy.Policy
	// accounts holds the verdicts of checkAccount.
	accounts map[string]diag.List
	// needs names the stacks that it has read.
	needs []string
}

// connection is what the hosts of one run share.
type connection struct {
	cfg   Config
	link  Link
	parts map[string]*host
	// rounds counts the calls of Approve.
	rounds int

	outbox []Request
	window window
	lastID uint64
	// awaited holds what takes the reply to each open request. It is called as soon as
	// the reply comes, perhaps inside a blocking method, so it runs none of the program.
	awaited map[uint64]func(Reply)
	// due holds the program's callbacks whose time has come.
	due       []func()
	cancelled bool
	// over says that the program has finished, or that the driver has gone.
	over bool

	// providers holds the keys that the driver has been told of.
	providers map[string]bool
	// cause is the key of the change whose outcome the program is acting on.
	cause   string
	batches batches
	// commits holds the keys of the commits that are under way.
	commits  map[string]bool
	recorded recorded
}

// Serve runs a program until it finishes or the driver goes.
func Serve(cfg Config, start Start, link Link) {
	h := &host{start: start, accounts: map[string]diag.List{}}
	h.connection = &connection{
		cfg: cfg, link: link, parts: map[string]*host{},
		awaited: map[uint64]func(Reply){}, providers: map[string]bool{}, commits: map[string]bool{},
		window: window{limit: cfg.Window, sizes: map[uint64]int{}}, batches: newBatches(), recorded: newRecorded(start.Recorded),
	}
	defer func() {
		if p := recover(); p != nil {
			h.crash(diag.Errorf("Internal error in the coordinator", "%v\n\n%s", p, debug.Stack()))
		}
	}()
	rules, problems := policy.Parse(start.Policy)
	problems = append(problems, h.addParts()...)
	program := cfg.Programs[start.Language]
	if program == nil {
		problems = diag.Errorf("Unknown language", "The coordinator that has the run does not know %q; it may be of an older release.", start.Language)
	}
	if problems.HasErrors() {
		h.crash(problems)
		return
	}
	h.rules = rules
	h.start.Run.Settle = rules.Settle
	h.start.Run.Grace = rules.Grace
	program(h)
	for !h.over {
		h.turn()
	}
}

// turn runs the callbacks that are due, or waits for some.
func (h *host) turn() {
	if len(h.due) == 0 {
		h.post(h.batches.leaving()...)
		if len(h.awaited) == 0 {
			h.crash(diag.Errorf("Internal error in the coordinator", "The run has nothing left to wait for, and has not finished."))
			return
		}
		h.flush()
		h.receive(true)
		return
	}
	h.flush()
	due := h.due
	h.due = nil
	for i, callback := range due {
		// A cancel must not wait its turn behind a long list of callbacks.
		h.receive(false)
		if h.over {
			return
		}
		due[i] = nil
		callback()
	}
}

func (h *host) receive(wait bool) {
	replies, open := h.link.Receive(wait)
	h.over = h.over || !open
	for _, reply := range replies {
		if reply.Cancelled {
			h.cancelled = true
			h.sendAtOnce(Request{Heard: true})
			continue
		}
		take := h.awaited[reply.ID]
		if reply.Ask == nil {
			delete(h.awaited, reply.ID)
			h.window.release(reply.ID)
		}
		take(reply)
	}
}

// post queues requests for the driver. Those of one post are sent together.
func (h *host) post(requests ...Request) {
	h.outbox = append(h.outbox, requests...)
	if len(h.outbox) >= lump {
		h.flush()
	}
}

// flush sends as much of the outbox as the window admits.
func (h *host) flush() {
	n := h.window.admit(h.outbox)
	h.send(slices.Clone(h.outbox[:n]))
	clear(h.outbox[:n])
	h.outbox = h.outbox[n:]
}

// sendAtOnce sends a request ahead of those that wait for the window.
func (h *host) sendAtOnce(request Request) {
	h.flush()
	h.send([]Request{request})
}

func (h *host) send(requests []Request) {
	if len(requests) > 0 && !h.over {
		h.link.Send(requests)
	}
}

// await returns the ID for a request whose reply goes to take.
func (h *host) await(take func(Reply)) uint64 {
	h.lastID++
	h.awaited[h.lastID] = take
	return h.lastID
}

// expect returns the ID for a request whose reply goes to a callback of the program.
func (h *host) expect(callback func(Reply)) uint64 {
	return h.await(func(reply Reply) {
		h.later(func() { callback(reply) })
	})
}

// ask posts a request, and runs done in its turn after the reply.
func (h *host) ask(request Request, done func()) {
	request.ID = h.await(func(Reply) { h.later(done) })
	h.post(request)
}

// block sends a request and waits for its reply. No callback runs meanwhile. ok is
// false if the driver has gone.
func (h *host) block(request Request) (reply Reply, ok bool) {
	request.ID = h.await(func(r Reply) {
		reply = r
		ok = true
	})
	h.post(request)
	for !ok && !h.over {
		h.flush()
		h.receive(true)
	}
	return reply, ok
}

func (h *host) later(callback func()) { h.due = append(h.due, callback) }

func (h *host) Run() engine.Run            { return h.start.Run }
func (h *host) Records() map[string][]byte { return h.start.Records }
func (h *host) Pending() []engine.Pending  { return h.start.Pending }
func (h *host) Saved(name string) []byte   { return h.start.Saved[name] }
func (h *host) Cancelled() bool            { return h.cancelled }

func (h *host) Evaluating(address string, at hcl.Range) {
	if h.cfg.Evaluating != nil {
		h.cfg.Evaluating(engine.Qualified(h.folder, address), at)
	}
}

func (h *host) Commit(key string, e engine.Edit, done func()) {
	key = h.scoped(key)
	if !h.start.Changes || key == "" || h.commits[key] {
		panic("a commit needs a run that may write, and a key of its own: " + key)
	}
	h.commits[key] = true
	h.ask(Request{Commit: &Commit{Folder: h.folder, Key: key, Edit: e}}, func() {
		delete(h.commits, key)
		done()
	})
}

func (h *host) After(d time.Duration, f func()) {
	if d <= 0 {
		h.later(f)
		return
	}
	h.ask(Request{After: d}, f)
}

func (h *host) Save(name string, encode func() []byte, done func()) {
	if !h.start.Run.Resumable {
		h.later(done)
		return
	}
	h.ask(Request{Save: &Save{Name: name, Value: encode()}}, done)
}

func (h *host) Show(once string, message []byte) {
	h.post(Request{Show: &Show{Once: once, Message: message}})
}

func (h *host) Approve(local bool, done func(approved bool)) {
	id := h.expect(func(reply Reply) { done(reply.Approved) })
	h.post(Request{ID: id, Approve: &Approve{Local: local, Round: h.rounds}})
	h.rounds++
}

func (h *host) StopChanges(why diag.List) {
	if h.start.Changes {
		h.sendAtOnce(Request{StopChanges: &journal.Stop{Why: why}})
	}
}

func (h *host) Finish(s engine.Summary) {
	s.Findings = h.withNeeds(s.Findings)
	h.post(h.batches.all()...)
	h.post(Request{Finish: &s})
	h.flush()
	for len(h.outbox) > 0 && !h.over {
		h.receive(true)
		h.flush()
	}
	h.over = true
}

// crash ends a program that cannot go on. The driver still commits what is in flight.
func (h *host) crash(why diag.List) {
	h.send([]Request{{Crash: why}})
	h.over = true
}
