package program

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
)

func (d *deployment) aliasesOf(r *request, req *pulumirpc.RegisterResourceRequest) []*pulumirpc.Alias {
	var all []*pulumirpc.Alias
	for _, u := range req.AliasURNs {
		all = append(all, &pulumirpc.Alias{Alias: &pulumirpc.Alias_Urn{Urn: u}})
	}
	// The first Node SDKs to send specs had "no parent" and "the same parent" the wrong way round.
	if !req.AliasSpecs && r != nil && r.from.outer == nil && d.project.Runtime.Name == "nodejs" {
		for _, alias := range req.Aliases {
			if spec := alias.GetSpec(); spec.GetNoParent() {
				spec.Parent = nil
			} else if spec != nil && spec.GetParentUrn() == "" {
				spec.Parent = &pulumirpc.Alias_Spec_NoParent{NoParent: true}
			}
		}
	}
	return append(all, req.Aliases...)
}

// formerNames yields the URNs that a resource may have had, best first: its own,
// its aliases, and all of these again under the one URN that its parent had.
// For A aliases that is at most 2A+2, however many its ancestors have.
func (d *deployment) formerNames(u string, parent *node, aliases []*pulumirpc.Alias) iter.Seq[string] {
	return func(yield func(string) bool) {
		own := []string{u}
		if !yield(u) {
			return
		}
		for _, alias := range aliases {
			name := d.spell(alias, u, parent)
			if own = append(own, name); !yield(name) {
				return
			}
		}
		if parent == nil || parent.former == "" {
			return
		}
		parentName, formerName := urn.Name(parent.res.URN), urn.Name(parent.former)
		for _, candidate := range own {
			name := urn.Name(candidate)
			// Components commonly build a child's name from their own.
			if rest, derived := strings.CutPrefix(name, parentName); derived {
				name = formerName + rest
			}
			if !yield(d.urnOf(parent.former, urn.Type(candidate), name)) {
				return
			}
		}
	}
}

// spell fills in from the resource what an alias leaves out.
func (d *deployment) spell(alias *pulumirpc.Alias, u string, parent *node) string {
	spec := alias.GetSpec()
	if spec == nil {
		return alias.GetUrn()
	}
	under := spec.GetParentUrn()
	if named := d.nodes[under]; named != nil && named.former != "" {
		under = named.former
	} else if under == "" && parent != nil && !spec.GetNoParent() {
		under = parent.res.URN
	}
	return urn.New(cmp.Or(spec.Stack, d.project.Stack), cmp.Or(spec.Project, d.project.Name), under,
		cmp.Or(spec.Type, urn.Type(u)), cmp.Or(spec.Name, urn.Name(u)))
}

// claim enters a node, and gives it the stored resource or pending create that it
// stands for. It fails the deployment, and reports false, if that is taken.
func (d *deployment) claim(n *node, parent *node, aliases []*pulumirpc.Alias) bool {
	u := n.res.URN
	if d.nodes[u] != nil {
		d.failf(u, "Two resources have the same URN", "Give one of them another name or parent.")
		return false
	}
	d.nodes[u] = n
	for name := range d.formerNames(u, parent, aliases) {
		if p, ok := d.pending[name]; ok && n.pending == nil {
			n.pending = &p
		}
		old := d.byValue[d.stack.Live(name)]
		if old == nil {
			continue
		}
		if old.claimedBy != "" {
			d.failf(u, "Two resources claim the same one", "Both this resource and %s are, or are aliased to, %s.", old.claimedBy, name)
			return false
		}
		n.old, old.claimedBy = old, u
		if name != u {
			n.former, n.res.Aliases, d.renamed[name] = name, []string{name}, u
		}
		break
	}
	return true
}

// current returns the URN that a stored resource has in this deployment.
func (d *deployment) current(u string) string { return cmp.Or(d.renamed[u], u) }

// matches reports whether one of the user's patterns names one of the URNs.
func matches(patterns []string, urns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(urns, func(u string) bool { return u != "" && urn.Match(pattern, u) })
	})
}

// checkPatterns fails the deployment if the user named a URN that does not exist.
func (d *deployment) checkPatterns() {
	for _, u := range slices.Concat(d.in.Targets, d.in.Replace) {
		if _, pending := d.pending[u]; !strings.Contains(u, "*") && d.nodes[u] == nil && len(d.stack.Named(u)) == 0 && !pending && !d.vanished[u] {
			d.failf(u, "There is no such resource", "Neither the stack nor the program has the resource that -target or -replace names. `flotilla state list` shows the URNs.")
		}
	}
}
