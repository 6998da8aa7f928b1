package program

import (
	"cmp"
	"iter"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
)

func aliasesOf(req *pulumirpc.RegisterResourceRequest, fromNodeProgram bool) []*pulumirpc.Alias {
	var all []*pulumirpc.Alias
	for _, u := range req.AliasURNs {
		all = append(all, &pulumirpc.Alias{Alias: &pulumirpc.Alias_Urn{Urn: u}})
	}
	// The first Node SDKs to send specs had "no parent" and "the same parent" the wrong way round.
	if !req.AliasSpecs && fromNodeProgram {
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
func (inv *inventory) formerNames(u string, parent *node, aliases []*pulumirpc.Alias) iter.Seq[string] {
	return func(yield func(string) bool) {
		own := []string{u}
		if !yield(u) {
			return
		}
		for _, alias := range aliases {
			name := inv.spell(alias, u, parent)
			own = append(own, name)
			if !yield(name) {
				return
			}
		}
		if parent == nil || parent.former == "" {
			return
		}
		parentName := urn.Name(parent.res.URN)
		formerName := urn.Name(parent.former)
		for _, candidate := range own {
			name := urn.Name(candidate)
			// Components commonly build a child's name from their own.
			if rest, derived := strings.CutPrefix(name, parentName); derived {
				name = formerName + rest
			}
			if !yield(inv.urnOf(parent.former, urn.Type(candidate), name)) {
				return
			}
		}
	}
}

// spell fills in from the resource what an alias leaves out.
func (inv *inventory) spell(alias *pulumirpc.Alias, u string, parent *node) string {
	spec := alias.GetSpec()
	if spec == nil {
		return alias.GetUrn()
	}
	under := spec.GetParentUrn()
	if named := inv.nodes[under]; named != nil && named.former != "" {
		under = named.former
	} else if under == "" && parent != nil && !spec.GetNoParent() {
		under = parent.res.URN
	}
	return urn.New(cmp.Or(spec.Stack, inv.project.Stack), cmp.Or(spec.Project, inv.project.Name), under,
		cmp.Or(spec.Type, urn.Type(u)), cmp.Or(spec.Name, urn.Name(u)))
}
