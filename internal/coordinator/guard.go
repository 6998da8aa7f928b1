package coordinator

import (
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// guard implements run.Guard: it holds a run that is under way to its user's rights.
type guard struct{ *term }

// Admit comes after the stacks are locked or read, since a name that was free may have been taken meanwhile.
func (g guard) Admit(hold *state.Log) error {
	run := hold.Run()
	if err := g.noted(run.Client.User, g.rightsOf(run.Client.User).mayRun(run)); err != nil {
		return err
	}
	return g.own(hold)
}

// own notes whose a run's new stacks are.
func (t *term) own(hold *state.Log) error {
	if !t.logins || !hold.Run().Changes {
		return nil
	}
	return hold.Claim(t.ctx)
}

func (g guard) Release(hold *state.Log) error {
	if !g.logins || !hold.Run().Changes {
		return nil
	}
	return hold.Disown(g.ctx)
}

func (g guard) ReadOutputs(run journal.Run, stack string) error {
	user := run.Client.User
	if err := g.noted(user, g.rightsOf(user).need(access.Outputs, stack)); err != nil {
		return err
	}
	return g.auditRead(run.Client, journal.Audit{Action: journal.AuditReadOutputs, Stacks: []string{stack}, Run: run.ID})
}

func (g guard) UsePool(run journal.Run, stack, pool string) error {
	r := g.rightsOf(run.Client.User)
	scope, level := stack, levelFor(run.Changes)
	if stack == engine.NoStack {
		scope = ""
	}
	if r.mayUse(pool, scope, level) {
		return nil
	}
	why := "no team in the fleet's access file has both"
	if r.rules == nil {
		why = fmt.Sprintf("without an access file only the pool %q is shared", messages.DefaultPool)
	}
	err := &refusal{stacks: []string{stack}, run: run.ID, why: fmt.Sprintf("the user %q may not use the pool %q for the stack %q: %s", r.user, pool, stack, why)}
	// The driver, which asks, must not wait for etcd.
	g.spawn(func() { _ = g.noted(r.user, err) })
	return err
}

func (g guard) Serves(w messages.Worker) bool {
	rules := g.access.Rules()
	return rules == nil || w.Peer.Role != wire.Worker || rules.Serves(w.Peer.User, w.Pool)
}
