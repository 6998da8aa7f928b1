// Package access reads the file that gives teams their stacks and pools, and says
// what a user may do under it.
package access

import (
	"slices"
	"strings"
	"time"
)

// Level is how much a user may do with a stack. Each takes in those below it.
type Level uint8

// The levels.
const (
	None Level = iota
	Outputs
	Read
	Plan
	Apply
)

var levelNames = []string{"none", "outputs", "read", "plan", "apply"}

func (l Level) String() string { return levelNames[l] }

// DefaultWait is how long a run waits for approval, unless a rule says otherwise.
const DefaultWait = 24 * time.Hour

// Rules is one version of the file. It does not change.
type Rules struct {
	admins    []string
	teams     []team
	approvals []Approval
	// logins holds, for a pool with a block, the NATS users whose workers may serve it.
	logins map[string][]string
}

type team struct {
	name          string
	users         []string
	stacks, pools Patterns
	may           Level
}

// Approval is a rule that makes a second person approve each change of its stacks.
type Approval struct {
	Name string
	// By names teams.
	By   []string
	Wait time.Duration

	stacks Patterns
	users  []string
}

// Takes reports whether a user is in one of the approving teams.
func (a Approval) Takes(user string) bool { return slices.Contains(a.users, user) }

// Admin reports whether a user may do everything, short of approving.
func (r *Rules) Admin(user string) bool { return slices.Contains(r.admins, user) }

// Level is the highest that any of a user's teams has on a stack.
func (r *Rules) Level(user, stack string) Level {
	if r.Admin(user) {
		return Apply
	}
	level := None
	for _, t := range r.teams {
		if slices.Contains(t.users, user) && t.stacks.MatchStack(stack) {
			level = max(level, t.may)
		}
	}
	return level
}

// MayUse reports whether one team gives a user both a pool and a level on a stack.
// The stack "" stands for any.
func (r *Rules) MayUse(user, pool, stack string, level Level) bool {
	return r.Admin(user) || slices.ContainsFunc(r.teams, func(t team) bool {
		hasStack := stack == "" || t.stacks.MatchStack(stack)
		return slices.Contains(t.users, user) && t.may >= level && hasStack && t.pools.Match(pool)
	})
}

// Serves reports whether the workers of a NATS user may be given a pool's calls.
func (r *Rules) Serves(login, pool string) bool {
	logins, reserved := r.logins[pool]
	return !reserved || slices.Contains(logins, login)
}

// Approvals lists the rules that protect any of the stacks.
func (r *Rules) Approvals(stacks ...string) (found []Approval) {
	for _, a := range r.approvals {
		if slices.ContainsFunc(stacks, a.stacks.MatchStack) {
			found = append(found, a)
		}
	}
	return found
}

// Patterns are names in which * stands for any text, slashes included.
type Patterns []string

// Match reports whether any pattern is for the whole of a name.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return match(pattern, name) })
}

// MatchStack is Match that lets a fleet's stack stand for its workspaces too.
func (p Patterns) MatchStack(name string) bool {
	stack, workspace, has := strings.Cut(name, ":")
	return p.Match(name) || has && !strings.HasPrefix(workspace, "//") && p.Match(stack)
}

func match(pattern, name string) bool {
	first, rest, wild := strings.Cut(pattern, "*")
	name, starts := strings.CutPrefix(name, first)
	if !starts || !wild {
		return starts && name == ""
	}
	for {
		part, more, wild := strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(name, part)
		}
		var found bool
		if _, name, found = strings.Cut(name, part); !found {
			return false
		}
		rest = more
	}
}
