package coordinator

import (
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
)

// rights answers what one user may do, for the length of one request. Under an access
// file only the file counts. Without one a stack is its owner's, and a run its starter's.
type rights struct {
	term *term
	user string
	// rules is nil without an access file.
	rules *access.Rules
	// standings holds all stacks' once loadStandings has been called.
	standings map[string]state.Standing
}

func (t *term) rightsOf(user string) *rights {
	return &rights{term: t, user: user, rules: t.access.Rules()}
}

// unlimited is true of an admin, and of the one user of a fleet without logins.
func (r *rights) unlimited() bool {
	if r.rules == nil {
		return !r.term.logins
	}
	return r.rules.Admin(r.user)
}

// refusal is the error for what a user may not do. Each goes into the audit trail.
type refusal struct {
	stacks []string
	run    string
	why    string
}

func (r *refusal) Error() string { return engine.ErrRefused.Error() + ": " + r.why }
func (r *refusal) Unwrap() error { return engine.ErrRefused }

func refuseStack(stack, why string, args ...any) error {
	return &refusal{stacks: []string{stack}, why: fmt.Sprintf(why, args...)}
}

func refuseRun(run journal.Run, why string, args ...any) error {
	return &refusal{stacks: stacksIn(run), run: run.ID, why: fmt.Sprintf(why, args...)}
}

func stacksIn(run journal.Run) []string { return slices.Sorted(maps.Values(run.Folders())) }

// loadStandings saves a request to etcd for each of many stacks.
func (r *rights) loadStandings() (err error) {
	if r.standings == nil {
		r.standings, err = r.term.Store.Standings(r.term.ctx)
	}
	return err
}

func (r *rights) standing(stack string) (state.Standing, error) {
	if r.standings != nil {
		return r.standings[stack], nil
	}
	return r.term.Store.Standing(r.term.ctx, stack)
}

var verbs = map[access.Level]string{access.Outputs: "read the outputs of", access.Read: "read", access.Plan: "plan", access.Apply: "change"}

// need refuses a user who lacks a level on any of the stacks.
func (r *rights) need(level access.Level, stacks ...string) error {
	if r.unlimited() {
		return nil
	}
	if r.rules == nil && len(stacks) > 1 {
		if err := r.loadStandings(); err != nil {
			return err
		}
	}
	for _, stack := range stacks {
		if err := r.needOn(level, stack); err != nil {
			return err
		}
	}
	return nil
}

func (r *rights) needOn(level access.Level, stack string) error {
	const mayNot = "the user %q may not %s the stack %q: "
	if r.rules != nil {
		if r.rules.Level(r.user, stack) >= level {
			return nil
		}
		return refuseStack(stack, mayNot+"that takes may = %q in the fleet's access file", r.user, verbs[level], stack, level)
	}
	switch standing, err := r.standing(stack); {
	case err != nil:
		return err
	case standing.Owner == r.user || standing == state.Standing{}:
		return nil
	case standing.Owner == "":
		return refuseStack(stack, mayNot+"it has no owner yet; an operator gives it one with \"coordinator -set-owner=USER\"", r.user, verbs[level], stack)
	}
	return refuseStack(stack, mayNot+"it belongs to another user; an access file can share it", r.user, verbs[level], stack)
}

// needIfThere is need that lets anyone find that a stack does not exist, as one must
// who looks for a stack under several names.
func (r *rights) needIfThere(level access.Level, stack string) error {
	refused := r.need(level, stack)
	if refused == nil {
		return nil
	}
	if standing, err := r.standing(stack); err != nil || standing == (state.Standing{}) {
		return err
	}
	return refused
}

// has is need for a list. It requires loadStandings, and is false of a name that is free.
func (r *rights) has(level access.Level, stack string) bool {
	switch {
	case r.unlimited():
		return true
	case r.rules != nil:
		return r.rules.Level(r.user, stack) >= level
	}
	return r.standings[stack].Owner == r.user
}

// sees reports whether the user may know of a run, and read its plan and output.
func (r *rights) sees(run journal.Run) bool {
	if r.unlimited() || run.Client.User == r.user {
		return true
	}
	if r.rules == nil || run.Stack == engine.NoStack {
		return false
	}
	for _, stack := range run.Folders() {
		if r.rules.Level(r.user, stack) < access.Read && (run.Review == nil || !r.approves(stack)) {
			return false
		}
	}
	return true
}

// approves reports whether a rule names the user as an approver of any of the stacks.
func (r *rights) approves(stacks ...string) bool {
	return slices.ContainsFunc(r.approvals(stacks...), func(a access.Approval) bool { return a.Takes(r.user) })
}

func (r *rights) approvals(stacks ...string) []access.Approval {
	if r.rules == nil {
		return nil
	}
	return r.rules.Approvals(stacks...)
}

// mayUse reports whether the user's run may have calls on a pool. The stack "" stands for any.
func (r *rights) mayUse(pool, stack string, level access.Level) bool {
	switch {
	case r.unlimited() || pool == messages.LocalPool:
		return true
	case r.rules == nil:
		return pool == messages.DefaultPool
	}
	return r.rules.MayUse(r.user, pool, stack, level)
}

// levelFor is what a run needs on its stacks.
func levelFor(changes bool) access.Level {
	if changes {
		return access.Apply
	}
	return access.Plan
}

// mayRun refuses a run on stacks that are not the user's to plan, or to change.
func (r *rights) mayRun(run journal.Run) error {
	if run.Stack == engine.NoStack && len(run.Stacks) == 0 && !run.Changes {
		return nil
	}
	return r.need(levelFor(run.Changes), stacksIn(run)...)
}
