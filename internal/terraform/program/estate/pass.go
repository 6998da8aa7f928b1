package estate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// pass is the host of one stack's program for one step. To the program it is a whole run:
// what it shows, saves and has approved is the estate's to pass on.
type pass struct {
	engine.Host
	estate *estate
	stack  *stack
	step   string
	run    engine.Run
	// done is nil once the program has finished.
	done func(engine.Summary)

	// plan is the one that the program has sent, or is to apply.
	plan []byte
	// outputs holds the records of the stack's, with the program's commits.
	outputs map[string][]byte
	// providers holds those in use, by the program's keys for them.
	providers map[string]*engine.Provider

	sawUnknown bool
	// early says that the program has come upon a stack that has not had its turn.
	early bool
	// lookedInVain holds the summaries of the errors that data sources and providers'
	// settings have met in the world.
	lookedInVain map[string]bool
}

func (e *estate) newPass(s *stack, step string) *pass {
	return &pass{
		Host: s.host, estate: e, stack: s, step: step, run: s.host.Run(),
		outputs: outputRecords(s.host.Records()), providers: map[string]*engine.Provider{}, lookedInVain: map[string]bool{},
	}
}

func (p *pass) start(operation job.Operation, done func(engine.Summary)) {
	in := *p.stack.Input
	in.Operation = operation
	in.Full = in.Full && operation == job.Plan
	p.run.Input = in.Encode()
	p.run.Ephemeral = in.Ephemeral
	p.done = done
	program.Run(p)
}

func (p *pass) Run() engine.Run { return p.run }

func (p *pass) Finish(summary engine.Summary) {
	p.stack.noteDrift(summary)
	for _, key := range slices.Sorted(maps.Keys(p.providers)) {
		p.Host.Release(p.providers[key])
	}
	done := p.done
	p.done = nil
	p.Host.After(0, func() { done(summary) })
}

// Release waits for Finish, so that the process which gave schemas is still there to be configured.
func (p *pass) Release(*engine.Provider) {}

func (p *pass) After(d time.Duration, f func()) {
	p.Host.After(d, func() {
		if p.done != nil {
			f()
		}
	})
}

func (p *pass) Show(_ string, message []byte) {
	if p.step == applying {
		return
	}
	// The program has just encoded it.
	if m, _ := job.DecodeMessage(message); m.Plan != nil {
		p.plan = m.Plan
	}
}

// Saved has the program of an apply go on from the plan, as after a takeover. It saves nothing else.
func (p *pass) Saved(string) []byte { return p.plan }

func (p *pass) Approve(_ bool, done func(approved bool)) { p.After(0, func() { done(true) }) }

func (p *pass) Commit(key string, e engine.Edit, done func()) {
	for _, w := range e.Writes {
		if len(w.Value) == 0 {
			delete(p.outputs, w.Key)
		} else if tfstate.IsOutputKey(w.Key) {
			p.outputs[w.Key] = w.Value
		}
	}
	p.Host.Commit(key, e, done)
}

// own gives a provider a key that no other pass has. A worker that has missed the release
// of a seat would otherwise go on with its old settings.
func (p *pass) own(provider *engine.Provider) *engine.Provider {
	if p.providers[provider.Key] == nil {
		own := *provider
		own.Key = p.estate.name(p.stack, p.step) + " " + provider.Key
		p.providers[provider.Key] = &own
	}
	return p.providers[provider.Key]
}

func (p *pass) Wait(c engine.Call) engine.Outcome {
	c.Provider = p.own(c.Provider)
	return p.Host.Wait(c)
}

func (p *pass) Call(c engine.Call, done func(engine.Outcome)) {
	if asksForSchemas(c) {
		p.callShared(c, done)
		return
	}
	configures := c.Address == "" && !c.Provider.Single
	looks := configures || c.Action == engine.ActionOpen || c.Action == engine.ActionRead && c.Provider.Kind == step.Kind
	c.Provider = p.own(c.Provider)
	if !looks {
		p.Host.Call(c, done)
		return
	}
	p.Host.Call(c, func(o engine.Outcome) {
		for _, d := range o.Diags {
			p.lookedInVain[d.Summary] = true
		}
		done(o)
	})
}

func asksForSchemas(c engine.Call) bool {
	var request step.Request
	return c.Provider.Kind == step.Kind && c.Provider.Single && c.Address == "" && wire.Unmarshal(c.Payload, &request) == nil && request.Schemas != nil
}

// callShared makes a call whose answer does not depend on the folder, unless another stack has.
func (p *pass) callShared(c engine.Call, done func(engine.Outcome)) {
	key := fmt.Sprintf("%x %q %q %q", p.stack.Policy, c.Provider.Name, c.Provider.Spec, c.Payload)
	if outcome, ok := p.estate.answers[key]; ok {
		p.After(0, func() { done(outcome) })
		return
	}
	c.Provider = p.own(c.Provider)
	p.Host.Call(c, func(outcome engine.Outcome) {
		if outcome.Status == engine.OK && len(outcome.Diags) == 0 {
			p.estate.answers[key] = outcome
		}
		done(outcome)
	})
}
