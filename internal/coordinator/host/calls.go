package host

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

func (h *host) Call(c engine.Call, done func(engine.Outcome)) {
	changes := c.Effect == engine.Create || c.Effect == engine.Change
	if c.Effect != engine.Read && c.Key == "" || changes && !h.start.Changes {
		panic("a call with an effect needs a key, and a run that may write: " + c.Address)
	}
	if c.Effect == engine.Read && c.Key != "" && h.start.Run.Resumable {
		h.recordRead(c, done)
		return
	}
	call := h.describe(c)
	var diags diag.List
	if c.Scope != nil {
		c.Scope = sync.OnceValue(c.Scope)
		diags = h.applyRates(call, c)
	}
	if changes {
		diags = append(diags, h.applyPolicy(call, c)...)
	}
	if c.Address != "" {
		diags = append(diags, h.checkAccount(c.Provider)...)
	}
	if diags.HasErrors() {
		h.later(func() { done(engine.Outcome{Result: engine.Result{Status: engine.Failed, Diags: diags}}) })
		return
	}
	if c.Candidate {
		h.batches.candidates[c.Type]++
	}
	// The callback keeps the call, and must not keep its payload.
	c.Payload = nil
	c.Look = nil
	c.Scope = nil
	cause := cmp.Or(call.Member.Key, h.cause)
	id := h.expect(func(reply Reply) {
		h.Evaluating(c.Address, hcl.Range{})
		if reply.Ask != nil {
			c.OnAsk(reply.Ask.Data, h.answerer(reply))
			return
		}
		h.cause = cause
		reply.Outcome.Diags = append(diags, reply.Outcome.Diags...)
		done(*reply.Outcome)
		if c.Candidate {
			h.batches.candidates[c.Type]--
		}
	})
	if call.Batch == nil {
		h.post(Request{ID: id, Call: call})
	} else {
		h.post(h.batches.hold(Request{ID: id, Call: call})...)
	}
}

// answerer returns the function with which the program answers an ask.
func (h *host) answerer(ask Reply) func([]byte) {
	session := ask.ID
	seq := ask.Ask.Seq
	return func(data []byte) {
		h.post(Request{Answer: &Answer{Session: session, Ask: seq, Data: data}})
	}
}

func (h *host) Wait(c engine.Call) engine.Outcome {
	c.Effect = engine.Read
	c.Priority = math.MaxInt
	reply, ok := h.block(Request{Call: h.describe(c)})
	if !ok {
		return engine.Outcome{Result: engine.Result{Status: engine.NotStarted}}
	}
	return *reply.Outcome
}

// describe gives a call as the driver takes it.
func (h *host) describe(c engine.Call) *Call {
	member := journal.Member{Folder: h.folder, Address: c.Address, Holds: c.Holds, Resolves: c.Resolves, Vital: c.Vital && h.start.Changes, Cause: h.cause}
	if c.Effect != engine.Read {
		member.Key = h.scoped(c.Key)
		member.Records = c.Records
	}
	return &Call{
		Member: member, Provider: h.introduce(c.Provider), Effect: c.Effect, Harmless: c.Harmless, Repeatable: c.Harmless, Type: c.Type, Action: c.Action,
		ObjectID: c.ID, Parent: c.Parent, Priority: c.Priority, Payload: c.Payload, Paths: h.paths(c),
	}
}

// applyRates gives a call that reaches the cloud its rates.
func (h *host) applyRates(call *Call, c engine.Call) diag.List {
	call.Fetches = c.Effect == engine.Read
	rates, diags := h.rules.Rates(c.Type, c.Scope)
	for _, r := range rates {
		call.Rates = append(call.Rates, sched.Rate{Key: r.Name + "\x00" + r.Key, Label: labelOf(r.Name, r.Key, r.Sensitive), PerSecond: r.PerSecond})
	}
	return diags.About(c.Address)
}

// labelOf words one key of a limit or a rate.
func labelOf(name, key string, sensitive bool) string {
	if sensitive {
		key = "(sensitive value)"
	}
	return strings.TrimSpace(name + " " + key)
}

// applyPolicy gives a create or change its permits and its batch.
func (h *host) applyPolicy(call *Call, c engine.Call) diag.List {
	if c.Effect == engine.Create && c.Action.Provisioner() == "" {
		call.Repeatable = call.Repeatable || h.rules.Retry(c.Type).Lost
	}
	if c.Scope == nil {
		return nil
	}
	scope := c.Scope
	if c.Effect == engine.Create && !call.Repeatable {
		call.Look = c.Look
		call.Member.Locator = c.Locator
		call.Member.Values = scope().ShownValues()
	}
	claims, diags := h.rules.Limits(c.Type, scope)
	for _, claim := range claims {
		label := labelOf(claim.Name, claim.Key, claim.Sensitive)
		call.Claims = append(call.Claims, turns.Claim{Key: claim.Name + "\x00" + claim.Key, Max: claim.Max, Label: label})
	}
	if c.Item == nil {
		return diags.About(c.Address)
	}
	batch, more := h.rules.Batch(c.Type, scope)
	if batch != nil {
		call.Batch = &Batch{
			Group: strings.Join([]string{batch.Name, c.Type, h.scoped(c.Provider.Key), batch.Key}, "\x00"), Key: batch.Key, Max: batch.Max,
			Adapter: h.introduce(adapter(batch.Command, c.Provider)), Item: *c.Item,
		}
	}
	return append(diags, more...).About(c.Address)
}

func (h *host) Locate(typ, identity string, scope func() engine.Scope) engine.Locator {
	return h.rules.Locate(typ, identity, scope)
}

// barrier implements engine.Barrier. The driver keeps its state.
type barrier struct {
	host    *host
	session string
}

func (h *host) Barrier(session string) engine.Barrier { return barrier{h, session} }

func (b barrier) Add(child string) {
	b.host.post(Request{Barrier: &BarrierStep{Session: b.session, Op: BarrierAdd, Child: child}})
}

func (b barrier) Done(child string) {
	b.host.post(Request{Barrier: &BarrierStep{Session: b.session, Op: BarrierDone, Child: child}})
}

func (b barrier) Wait(done func(error)) {
	id := b.host.expect(func(reply Reply) {
		if reply.Error != "" {
			done(errors.New(reply.Error))
		} else {
			done(nil)
		}
	})
	b.host.post(Request{ID: id, Barrier: &BarrierStep{Session: b.session, Op: BarrierWait}})
}
