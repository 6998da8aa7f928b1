package run

import (
	"cmp"
	"math"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease"
)

// call is the host's side of a sched.Call.
type call struct {
	done      func(engine.Outcome)
	onAsk     func([]byte, func([]byte))
	candidate bool
	warnings  diag.List
	span      *telemetry.Call
	// blocked takes the outcome straight from the loop, for Wait.
	blocked chan sched.Delivery
}

func (h *host) Call(c engine.Call, done func(engine.Outcome)) {
	if c.Effect != engine.Read && c.Key == "" || !h.r.info.Changes && (c.Effect == engine.Create || c.Effect == engine.Change) {
		panic("a call with an effect needs a key, and a run that may write: " + c.Address)
	}
	sc := h.prepare(c, done)
	diags := h.applyPolicy(sc, c)
	if c.Address != "" {
		diags = append(diags, h.checkAccount(c.Provider)...)
	}
	if diags.HasErrors() {
		h.After(0, func() { done(engine.Outcome{Result: engine.Result{Status: engine.Failed, Diags: diags}}) })
		return
	}
	sc.Handle.(*call).warnings = diags
	h.owed++
	if c.Candidate {
		h.batches.candidates[c.Type]++
	}
	if sc.Batch == nil {
		h.tell(submit(sc))
	} else if full := h.batches.hold(sc); full != nil {
		h.tell(full)
	}
}

func submit(calls ...*sched.Call) func(*loop) {
	return func(l *loop) {
		for _, c := range calls {
			l.sched.Submit(l.now, c)
		}
	}
}

func (h *host) Wait(c engine.Call) engine.Outcome {
	c.Effect, c.Priority = engine.Read, math.MaxInt
	sc := h.prepare(c, nil)
	own := sc.Handle.(*call)
	own.blocked = make(chan sched.Delivery, 1)
	h.tell(submit(sc))
	h.flush()
	select {
	case d := <-own.blocked:
		h.endSpan(d)
		return *d.Outcome
	case <-h.r.ctx.Done():
		return engine.Outcome{Result: engine.Result{Status: engine.NotStarted}}
	}
}

func (h *host) prepare(c engine.Call, done func(engine.Outcome)) *sched.Call {
	if c.Effect == engine.Read {
		c.Key, c.Records = "", nil
	}
	own := &call{done: done, onAsk: c.OnAsk, candidate: c.Candidate}
	own.span = h.trace.Call(c.Key, c.Parent, c.Address, string(c.Action), c.Effect == engine.Session)
	return &sched.Call{
		Member:   journal.Member{Key: c.Key, Address: c.Address, Records: c.Records, Holds: c.Holds, Resolves: c.Resolves, Vital: c.Vital && h.r.info.Changes, Cause: h.cause},
		Provider: h.provider(c.Provider), Effect: c.Effect, Repeatable: c.Harmless, Type: c.Type, Action: c.Action, ObjectID: c.ID,
		Payload: c.Payload, Paths: h.paths(c), Priority: c.Priority, Trace: own.span.Parent(), Handle: own,
	}
}

func (h *host) StopChanges(why diag.List) {
	if h.r.info.Changes {
		h.tell(func(l *loop) { l.sched.StopChanges(l.now, why) })
		h.flush()
	}
}

func (h *host) Release(p *engine.Provider) {
	delete(h.providers, p.Key)
	h.tell(func(l *loop) { l.sched.Release(p.Key) })
}

// applyPolicy gives a change its permits and its batch.
func (h *host) applyPolicy(sc *sched.Call, c engine.Call) diag.List {
	if c.Effect != engine.Create && c.Effect != engine.Change {
		return nil
	}
	if c.Effect == engine.Create && c.Action != engine.ActionProvision {
		sc.Repeatable = sc.Repeatable || h.rules.Retry(c.Type).Lost
	}
	if c.Scope == nil {
		return nil
	}
	scope := sync.OnceValue(c.Scope)
	claims, diags := h.rules.Limits(c.Type, scope)
	for _, claim := range claims {
		shown := claim.Key
		if claim.Sensitive {
			shown = "(sensitive value)"
		}
		sc.Claims = append(sc.Claims, lease.Claim{
			Key: h.r.shared.Store.Name(claim.Name + "\x00" + claim.Key), Max: claim.Max, Label: strings.TrimSpace(claim.Name + " " + shown),
		})
	}
	if c.Item != nil {
		batch, more := h.rules.Batch(c.Type, scope)
		if diags = append(diags, more...); batch != nil {
			sc.Batch = &sched.Batch{
				Group: strings.Join([]string{batch.Name, c.Type, c.Provider.Key, batch.Key}, "\x00"), Key: batch.Key, Max: batch.Max,
				Adapter: h.adapter(batch.Command, c.Provider), Item: *c.Item,
			}
		}
	}
	return diags.About(c.Address)
}

func (h *host) deliver(deliveries []sched.Delivery) {
	for _, d := range deliveries {
		switch {
		case h.finished:
			return
		case d.Call == nil:
			done := h.edits[d.Edited]
			delete(h.edits, d.Edited)
			done()
		case d.Ask != nil:
			h.sessions[d.Call.Key] = d.Worker
			seq := d.Ask.Seq
			d.Call.Handle.(*call).onAsk(d.Ask.Data, func(reply []byte) {
				h.tell(func(l *loop) { l.sched.Reply(d.Call, seq, reply) })
			})
		default:
			own := d.Call.Handle.(*call)
			h.owed--
			h.cause = cmp.Or(d.Call.Key, d.Call.Cause)
			h.endSpan(d)
			if len(own.warnings) > 0 {
				d.Outcome.Diags = append(own.warnings, d.Outcome.Diags...)
			}
			own.done(*d.Outcome)
			if own.candidate {
				h.batches.candidates[d.Call.Type]--
			}
		}
	}
}

func (h *host) endSpan(d sched.Delivery) {
	var waits *telemetry.Waits
	if t := d.Timing; t != nil {
		waits = &telemetry.Waits{Ready: t.Intent.Ready, Permitted: t.Intent.Permitted, Started: t.Intent.Placed, Limits: t.Intent.Limits}
		if t.End.Started.After(waits.Started) && t.End.Started.Before(t.End.At) {
			waits.Started = t.End.Started
		}
	}
	h.trace.EndCall(d.Call.Handle.(*call).span, d.Call.Key, waits, d.Outcome.Status != engine.OK)
}
