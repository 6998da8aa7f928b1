package program

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// target decides whether -target leaves a node as it is. It never does so with
// the stack's own resource or a provider, which the targets cannot do without.
func (d *deployment) target(n *node) {
	if len(d.in.Targets) == 0 {
		return
	}
	n.named = matches(d.in.Targets, n.res.URN, n.former)
	if !n.named && d.in.TargetDependents {
		_, n.named = d.needs(n, func(other *node) bool { return other.named })
	}
	n.left = !n.named && !n.res.IsProvider() && !urn.IsRoot(n.res.URN) && (n.old == nil || !n.old.cascaded)
}

// leave answers with a resource as it is stored, or as unknown if it is not.
func (d *deployment) leave(n *node) {
	n.op = task.OpSame
	if n.old == nil {
		n.skipped = true
		d.complete(n)
		return
	}
	kept := *n.old.Resource
	if n.former != "" {
		kept.URN, kept.Parent, kept.Aliases = n.res.URN, n.res.Parent, n.res.Aliases
	}
	n.res = &kept
	d.save(n, n.key, func() { d.complete(n) })
}

// needsSkipped fails the deployment if the node needs a resource that -target keeps from being made.
func (d *deployment) needsSkipped(n *node) bool {
	if len(d.in.Targets) == 0 {
		return false
	}
	other, found := d.needs(n, func(other *node) bool { return other.skipped })
	if found {
		d.failf(n.res.URN, "A target needs a resource that is not one", "It depends on %s, which does not exist yet. Add that to -target.", other)
	}
	return found
}

// targeted returns the test for whether -target covers a stored resource.
func (d *deployment) targeted() func(*record.Resource) bool {
	if len(d.in.Targets) == 0 {
		return func(*record.Resource) bool { return true }
	}
	named := map[string]bool{}
	for _, o := range d.objects {
		n := d.nodes[d.current(o.URN)]
		named[o.URN] = named[o.URN] || matches(d.in.Targets, o.URN) || n != nil && !n.left && (n.named || n.op == task.OpReplace) ||
			d.in.TargetDependents && slices.ContainsFunc(o.Needs(), func(u string) bool { return named[u] })
	}
	return func(r *record.Resource) bool { return named[r.URN] }
}
