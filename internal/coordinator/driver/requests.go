package driver

import (
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// Program takes the program's requests, in the order in which it made them.
func (d *Driver) Program(now time.Time, requests []host.Request) {
	d.now = now
	for _, r := range requests {
		switch {
		case d.summary != nil:
			return
		case d.values.mustWait(r):
			d.values.hold(r)
		default:
			d.serve(r)
		}
	}
}

func (d *Driver) serve(r host.Request) {
	id := r.ID
	switch {
	case d.unapproved(r):
		d.ProgramLost(d.now, diag.Errorf("The stack needs a second person's approval", "This command would change it without a plan that could be approved. Nothing was changed."))
	case r.Call != nil && !d.admit(r.Call):
	case r.Call != nil:
		d.submit(id, r.Call)
	case r.Provider != nil:
		d.providers[r.Provider.Key] = r.Provider
	case r.Release != "":
		delete(d.admitted, d.providers[r.Release])
		delete(d.providers, r.Release)
		d.sched.Release(r.Release)
	case r.Answer != nil:
		if session := d.sessions[r.Answer.Session]; session != nil {
			d.sched.Reply(session, r.Answer.Ask, r.Answer.Data)
		}
	case r.Barrier != nil:
		d.barriers[r.Barrier.Session].step(id, *r.Barrier)
	case r.Commit != nil:
		d.edits[r.Commit.Key] = id
		d.sched.Edit(r.Commit.Folder, r.Commit.Key, r.Commit.Edit)
	case r.StopChanges != nil:
		d.sched.StopChanges(d.now, r.StopChanges.Why)
	case r.Read != nil && !d.mayRead(*r.Read):
		d.reply(host.Reply{ID: id, Found: &host.Found{}, Error: fmt.Sprintf("the stack %q was not named when the run began; write its name so that it is known before planning", r.Read.Name)})
	case r.Read != nil:
		d.errand(Errand{Read: r.Read}, func(result Result) {
			d.reply(host.Reply{ID: id, Found: &result.Found, Error: result.Error})
		})
	case r.Record != nil:
		d.record(id, r.Record)
	case r.Save != nil:
		d.errand(Errand{Save: r.Save}, func(Result) { d.reply(host.Reply{ID: id}) })
	case r.After > 0:
		d.sched.After(d.now.Add(r.After), func() { d.reply(host.Reply{ID: id}) })
	case r.Show != nil:
		d.work.Events = append(d.work.Events, messages.Event{Message: r.Show.Message, Once: r.Show.Once})
	case r.Approve != nil:
		d.approve(r)
	case r.Heard:
		d.unheard = 0
	case r.Finish != nil:
		d.finish(*r.Finish)
	case r.Crash != nil:
		d.ProgramLost(d.now, r.Crash)
	}
}

// admit ends the run at a call on a pool that its user may not use.
func (d *Driver) admit(c *host.Call) bool {
	p := d.providers[c.Provider]
	if d.cfg.UsePool == nil || d.admitted[p] {
		return true
	}
	if err := d.cfg.UsePool(d.run.Folders()[c.Member.Folder], p.Pool); err != nil {
		d.ProgramLost(d.now, diag.FromError(err))
		return false
	}
	d.admitted[p] = true
	return true
}

// mayRead holds an estate to the stacks that its request names.
func (d *Driver) mayRead(read host.Read) bool {
	_, own := d.run.FolderOf(read.Name)
	return read.Op != host.ReadStack || len(d.run.Stacks) == 0 || own || slices.Contains(d.cfg.Request.Reads, read.Name)
}

func (d *Driver) reply(r host.Reply) {
	if d.summary == nil {
		d.work.Replies = append(d.work.Replies, r)
	}
}

// origin is the Handle of a sched.Call: the way back to the program.
type origin struct {
	id uint64
	// ended is the Observer's, or nil.
	ended func(sched.Delivery)
}

// submit passes a call down to the scheduler.
func (d *Driver) submit(id uint64, c *host.Call) {
	from := &origin{id: id}
	call := &sched.Call{
		Member: c.Member, Provider: d.providers[c.Provider], Effect: c.Effect, Repeatable: c.Repeatable, Type: c.Type, Action: c.Action,
		Harmless: c.Harmless, Fetches: c.Fetches, ObjectID: c.ObjectID, Payload: c.Payload, Look: c.Look, Paths: c.Paths, Priority: c.Priority, Handle: from,
	}
	for _, claim := range c.Claims {
		claim.Key = d.cfg.Hide(claim.Key)
		call.Claims = append(call.Claims, claim)
	}
	for _, rate := range c.Rates {
		rate.Key = d.cfg.Hide(rate.Key)
		call.Rates = append(call.Rates, rate)
	}
	if b := c.Batch; b != nil {
		call.Batch = &sched.Batch{Group: b.Group, Key: b.Key, Max: b.Max, Adapter: d.providers[b.Adapter], Item: b.Item}
	}
	if d.cfg.Observer != nil {
		call.Trace, from.ended = d.cfg.Observer.Call(c)
	}
	if c.Effect == engine.Session {
		d.sessions[id] = call
	}
	d.work.Paths = append(d.work.Paths, c.Paths...)
	d.sched.Submit(d.now, call)
}

// deliver passes an outcome, an ask or a finished edit back up to the program.
func (d *Driver) deliver(delivery sched.Delivery) {
	if delivery.Call == nil {
		d.reply(host.Reply{ID: d.edits[delivery.Edited]})
		delete(d.edits, delivery.Edited)
		return
	}
	from := delivery.Call.Handle.(*origin)
	if ask := delivery.Ask; ask != nil {
		d.openBarrier(delivery.Call.Key)
		d.reply(host.Reply{ID: from.id, Ask: &host.Ask{Seq: ask.Seq, Data: ask.Data}})
		return
	}
	// Reads have no entry in the journal, so the run's description sums them up.
	if t := delivery.Timing; t != nil && t.Intent.Effect == engine.Read {
		d.run.Reads++
		d.run.ReadTime += t.End.Took
		d.run.ReadsPaced += t.Intent.Paced
	}
	if from.ended != nil {
		from.ended(delivery)
	}
	delete(d.sessions, from.id)
	d.reply(host.Reply{ID: from.id, Outcome: delivery.Outcome})
}
