package sched

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	// probeEvery is how often a worker is asked about the attempts it should have.
	probeEvery = time.Second
	// abortWait is how long workers get to answer an abort.
	abortWait = 3 * time.Second
)

type phase uint8

const (
	// intending: the intent is not committed yet.
	intending phase = iota
	// sent: the worker may have the task.
	sent
	// quarantined: the outcome is unknown, and the cloud may still be working.
	quarantined
	// ending: the end is decided, and is being committed.
	ending
)

type attempt struct {
	intent  *journal.Intent
	members []*member
	worker  *worker
	// seat is nil once the attempt has given up its slot.
	seat  *seat
	phase phase
	// task, spec and claims are not set for an earlier owner's attempt.
	task   *messages.Task
	spec   *Provider
	claims []turns.Claim
	// since is when the task was last sent.
	since time.Time
	// quiet is when its quarantine ends, if that has begun.
	quiet time.Time
	// announced is the unit's.
	announced time.Time
	talk      *dialogue
	pass      *pass
	fetch     *fetch
}

// member is a call's place in an attempt. In an adopted attempt the call is nil
// until the program has submitted it again.
type member struct {
	attempt *attempt
	call    *Call
}

// begin makes a unit an attempt on a seat.
func (s *Scheduler) begin(u *unit, st *seat) {
	first, spec := u.calls[0], u.provider.spec
	a := &attempt{phase: intending, worker: st.worker, spec: spec, claims: u.claims, announced: u.announced, intent: &journal.Intent{
		Attempt: s.next(), Effect: first.Effect, Repeatable: first.Repeatable, Type: first.Type, Action: first.Action,
		Worker: st.worker.ID, Peer: st.worker.Peer, Provider: spec.Key, Name: spec.Name, Seat: st.index,
		Ticket: u.ticket, Batch: first.Batch != nil,
		Ready: u.ready, Permitted: u.permitted, Placed: s.now,
	}}
	for _, claim := range u.claims {
		a.intent.Limits = append(a.intent.Limits, claim.Label)
	}
	a.fetch = s.beginFetch(u)
	a.pass = s.usePass(u)
	if a.pass != nil {
		a.intent.Rates = a.pass.gate.labels()
		a.intent.Paced = u.pacing.waited
	}
	for _, c := range u.calls {
		a.intent.Members = append(a.intent.Members, c.member())
		a.members = append(a.members, &member{attempt: a, call: c})
	}
	a.task = &messages.Task{
		Attempt: a.intent.Attempt, Seat: st.id(), Effect: first.Effect,
		Payload: u.payload(), Paths: first.Paths, Unsure: first.unsure, Permit: u.ticket != "" || a.pass != nil, Paced: a.pass != nil,
	}
	if first.Trace != "" {
		a.task.Trace, a.task.Address, a.task.Action = first.Trace, engine.Qualified(first.Folder, first.Address), first.Action
	}
	s.occupy(a, st)
	if first.Effect == engine.Read {
		s.launch(a)
		return
	}
	s.steps = append(s.steps, step{
		entry: &journal.Entry{Intent: a.intent, Folder: first.Folder},
		take:  Take{Ticket: u.ticket, Worker: st.worker.ID},
		then:  func() { s.launch(a) },
	})
}

// launch sends a task for the first time, unless there is no longer any point.
func (s *Scheduler) launch(a *attempt) {
	if a.worker.lost || a.worker.silent || !s.mayStart(a.intent.Effect) || s.lapsed(a) {
		s.void(a)
		return
	}
	a.phase = sent
	s.sendTask(a)
	s.tellAll(a, engine.StageStarted, a.members[0].call.ObjectID)
}

// adopt takes on an attempt that an earlier owner may or may not have sent.
func (s *Scheduler) adopt(intent *journal.Intent) {
	w, ok := s.workers[intent.Worker]
	if !ok {
		w = &worker{Worker: messages.Worker{ID: intent.Worker, Peer: intent.Peer}, lost: true}
		s.workers[w.ID], s.roster = w, append(s.roster, w)
	}
	a := &attempt{intent: intent, worker: w, phase: sent}
	for _, m := range intent.Members {
		s.adopted[m.Key] = &member{attempt: a}
		a.members = append(a.members, s.adopted[m.Key])
	}
	p := s.providerByKey(intent.Provider)
	i := slices.IndexFunc(p.seats, func(st *seat) bool { return st.index == intent.Seat && st.worker == w })
	if i < 0 {
		i, p.seats = len(p.seats), append(p.seats, &seat{provider: p, index: intent.Seat, worker: w})
	}
	s.occupy(a, p.seats[i])
	if w.lost {
		s.lose(a)
	}
}

func (s *Scheduler) occupy(a *attempt, st *seat) {
	s.attempts[a.intent.Attempt] = a
	a.seat = st
	if a.intent.Effect == engine.Session {
		a.talk = newDialogue()
	}
	s.count(a, 1)
}

// vacate frees an attempt's slot, if it still has one.
func (s *Scheduler) vacate(a *attempt) {
	if a.seat != nil {
		s.count(a, -1)
		a.seat = nil
	}
}

func (s *Scheduler) count(a *attempt, n int) {
	if a.intent.Effect == engine.Session {
		a.seat.sessions += n
		return
	}
	if c := a.members[0].call; c != nil && c.slotless {
		a.seat.sessions += n
		a.seat.looks += n
		return
	}
	if a.fetch != nil {
		a.seat.fetches += n
	}
	a.seat.busy += n
	a.worker.busy += n
	s.busy += n
}

// open lists the attempts that a worker may have, oldest first.
func (s *Scheduler) open() []*attempt {
	var list []*attempt
	for _, id := range slices.Sorted(maps.Keys(s.attempts)) {
		if a := s.attempts[id]; a.phase == sent || a.phase == quarantined {
			list = append(list, a)
		}
	}
	return list
}

// Report takes a worker's message. Only the process that an intent names is heard.
func (s *Scheduler) Report(now time.Time, from wire.Peer, r messages.Report) {
	s.now = now
	own := func(id uint64) *attempt {
		if a := s.attempts[id]; a != nil && a.intent.Peer == from && (a.phase == sent || a.phase == quarantined) {
			return a
		}
		return nil
	}
	for _, o := range r.Output {
		if a := own(o.Attempt); a != nil {
			m := a.intent.Members[0]
			s.tell(engine.Progress{Stage: engine.StageOutput, Folder: m.Folder, Address: m.Address, Action: a.intent.Action, Text: o.Line})
		}
	}
	for _, id := range r.Began {
		if a := own(id); a != nil {
			s.spend(a.pass, now)
		}
	}
	for _, ask := range r.Asks {
		if a := own(ask.Attempt); a != nil && a.talk != nil {
			s.hearAsk(a, ask)
		}
	}
	for _, done := range r.Results {
		if a := own(done.Attempt); a != nil {
			s.answered(a, done)
		} else if s.attempts[done.Attempt] == nil && !s.abandoned[done.Attempt] && messages.EpochOf(done.Attempt) == s.cfg.Epoch {
			s.ackAgain(from, done.Attempt)
		}
	}
	// What a worker told an earlier owner says nothing of what it has got since.
	if r.Epoch != s.cfg.Epoch {
		return
	}
	for _, h := range r.Heard {
		if a := own(h.Attempt); a != nil && a.talk != nil {
			s.resendReplies(a, h.Replies)
		}
	}
	for _, id := range r.Missing {
		switch a := own(id); {
		case a == nil:
		case a.task == nil:
			// The probe has fenced the earlier owner out, so its task will never start.
			s.void(a)
		case a.phase == sent && now.Sub(a.since) >= probeEvery:
			s.sendTask(a)
		}
	}
}

func (s *Scheduler) ackAgain(to wire.Peer, id uint64) {
	if i := slices.IndexFunc(s.roster, func(w *worker) bool { return w.Peer == to }); i >= 0 {
		s.ack(s.roster[i], id)
	}
}

func (s *Scheduler) ack(w *worker, id uint64) {
	orders := s.ordersFor(w)
	orders.Acks = append(orders.Acks, id)
}

func (s *Scheduler) probe() {
	s.nextProbe = s.now.Add(probeEvery)
	for _, a := range s.open() {
		if s.now.Sub(a.since) < probeEvery {
			continue
		}
		probe := messages.Probe{Attempt: a.intent.Attempt}
		if a.talk != nil {
			if a.talk.over {
				continue
			}
			probe.Asks = a.talk.received
		}
		orders := s.ordersFor(a.worker)
		orders.Probes = append(orders.Probes, probe)
	}
}

func (s *Scheduler) sendTask(a *attempt) {
	a.since = s.now
	orders := s.ordersFor(a.worker)
	if !slices.ContainsFunc(orders.Seats, func(st messages.Seat) bool { return st.ID == a.task.Seat }) {
		orders.Seats = append(orders.Seats, messages.Seat{ID: a.task.Seat, Kind: a.spec.Kind, Spec: a.spec.Spec})
	}
	orders.Tasks = append(orders.Tasks, *a.task)
}

// ordersFor returns the message that the next Step sends to a worker.
func (s *Scheduler) ordersFor(w *worker) *messages.Orders {
	if w.orders == nil {
		w.used = true
		w.orders = &messages.Orders{Run: s.cfg.Run, Epoch: s.cfg.Epoch, Worker: w.ID}
	}
	return w.orders
}

func (s *Scheduler) flushOrders() {
	for _, w := range s.roster {
		if w.orders != nil {
			w.orders.Halt = s.halt
			w.orders.Interrupt = s.interrupted
			s.out.Sends = append(s.out.Sends, Send{To: w.Peer, Orders: *w.orders})
			w.orders = nil
		}
	}
}

func (s *Scheduler) tellAll(a *attempt, stage engine.Stage, text string) {
	for _, m := range a.intent.Members {
		s.tell(engine.Progress{Stage: stage, Folder: m.Folder, Address: m.Address, Action: a.intent.Action, Text: text})
	}
}
