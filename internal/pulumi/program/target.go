package program

import (
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
)

// targets applies -target, -exclude, their -dependents flags and -replace.
type targets struct {
	work  *work
	stack *inventory
	in    *task.Input
}

// limited reports whether the user has named any target.
func (t *targets) limited() bool { return len(t.in.Targets) > 0 }

func (t *targets) replaces(u string) bool { return matches(t.in.Replace, u) }

// matches reports whether one of the user's patterns names one of the URNs.
func matches(patterns []string, urns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(urns, func(u string) bool { return u != "" && urn.Match(pattern, u) })
	})
}

// mark decides whether a node is targeted or left alone. The stack's own resource
// and providers are never left alone, since the others cannot do without them.
func (t *targets) mark(n *node) {
	n.targeted = matches(t.in.Targets, n.res.URN, n.former)
	if !n.targeted && t.in.TargetDependents {
		n.targeted = t.stack.needed(n, func(other *node) bool { return other.targeted }) != nil
	}
	n.excluded = matches(t.in.Excludes, n.res.URN, n.former)
	if !n.excluded && t.in.ExcludeDependents {
		n.excluded = t.stack.needed(n, func(other *node) bool { return other.excluded }) != nil
	}
	cascaded := n.old != nil && n.old.cascaded
	passedOver := n.excluded || t.limited() && !n.targeted
	n.leftAlone = passedOver && !n.res.IsProvider() && !urn.IsRoot(n.res.URN) && !cascaded
}

// skippedNeed returns a resource that the node needs and that -target or -exclude keeps from being made, or nil.
func (t *targets) skippedNeed(n *node) *node {
	if !t.limited() && len(t.in.Excludes) == 0 {
		return nil
	}
	return t.stack.needed(n, func(other *node) bool { return other.skipped })
}

// advice says how to have a resource made that a skippedNeed has found.
func (t *targets) advice() string {
	if t.limited() {
		return "Add that to -target."
	}
	return "Take that out of -exclude, or use -exclude-dependents."
}

// excluded returns the URNs of the stored resources that -exclude covers.
func (t *targets) excluded() map[string]bool {
	if len(t.in.Excludes) == 0 {
		return nil
	}
	excluded := map[string]bool{}
	for _, o := range t.stack.objects {
		n := t.stack.nodes[t.stack.current(o.URN)]
		byNeed := t.in.ExcludeDependents && slices.ContainsFunc(o.Needs(), func(u string) bool { return excluded[u] })
		if n != nil && n.excluded || byNeed || matches(t.in.Excludes, o.URN) {
			excluded[o.URN] = true
		}
	}
	return excluded
}

// covered returns the test for whether the run is to deal with a stored resource.
func (t *targets) covered() func(*object) bool {
	if !t.limited() {
		excluded := t.excluded()
		return func(o *object) bool { return !excluded[o.URN] }
	}
	covered := map[string]bool{}
	for _, o := range t.stack.objects {
		n := t.stack.nodes[t.stack.current(o.URN)]
		byNode := n != nil && !n.leftAlone && (n.targeted || n.op == task.OpReplace)
		byNeed := t.in.TargetDependents && slices.ContainsFunc(o.Needs(), func(u string) bool { return covered[u] })
		if byNode || byNeed || matches(t.in.Targets, o.URN) {
			covered[o.URN] = true
		}
	}
	return func(o *object) bool { return covered[o.URN] }
}

// checkPatterns fails the deployment if the user named a URN that does not exist.
func (t *targets) checkPatterns() {
	for _, u := range slices.Concat(t.in.Targets, t.in.Excludes, t.in.Replace) {
		_, pending := t.stack.pending[u]
		known := pending || t.stack.nodes[u] != nil || len(t.stack.stored.Named(u)) > 0 || t.stack.vanished[u]
		if !known && !strings.Contains(u, "*") {
			t.work.failf(u, "There is no such resource",
				"Neither the stack nor the program has the resource that -target, -exclude or -replace names. `flotilla state list` shows the URNs.")
		}
	}
}
