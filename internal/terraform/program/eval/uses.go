// Package eval evaluates the expressions and bodies of a configuration.
//
// Each is analysed once, for what it refers to, and may then be evaluated for any
// number of instances in a context that holds those values and no others.
package eval

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// Use is one thing that an expression needs in its context.
type Use struct {
	Kind     addrs.RefKind
	Name     string
	Resource addrs.Resource
	// Parts lists the instances of a resource, or the outputs of a module call, that
	// are named outright. It is nil if anything else is used of it.
	Parts []Part

	// path is where the value goes in the context.
	path [3]string
}

// Part is an instance of a resource, or an output of an instance of a module.
type Part struct {
	Key    addrs.Key
	Output string
}

// Uses is what an expression or a body depends on.
type Uses struct {
	// Refs holds every reference, and List each thing referred to once.
	Refs []addrs.Reference
	List []Use
	// Repeats says that count, each or self is used.
	Repeats bool
	// Impure says that two evaluations during an apply may differ.
	Impure bool
	// Loops says that it may hold a for expression or a dynamic block.
	Loops bool
	// Owner is the address of what it belongs to, for the user.
	Owner string
}

// Expr is an analysed expression.
type Expr struct {
	hcl.Expression
	Uses
}

// NewExpr analyses an expression. A nil one gives nil.
func NewExpr(expr hcl.Expression) (*Expr, diag.List) {
	if expr == nil {
		return nil, nil
	}
	e := &Expr{Expression: expr}
	diags := e.addExpr(expr, nil)
	e.merge()
	if native, ok := expr.(hclsyntax.Expression); ok && e.Repeats {
		e.Expression = hoist(native, nil)
	} else if ok {
		e.Expression = quicken(native)
	}
	return e, diags
}

// NewUses analyses traversals that were found by other means.
func NewUses(traversals []hcl.Traversal) (*Uses, diag.List) {
	u := &Uses{}
	diags := u.add(traversals, nil)
	u.merge()
	return u, diags
}

func (u *Uses) addExpr(expr hcl.Expression, iterators []string) diag.List {
	u.Impure = u.Impure || impure(expr)
	u.Loops = u.Loops || len(iterators) > 0 || loops(expr)
	return u.add(expr.Variables(), iterators)
}

func (u *Uses) add(traversals []hcl.Traversal, iterators []string) (diags diag.List) {
	for _, t := range traversals {
		if slices.Contains(iterators, t.RootName()) || addrs.IsTypeKeyword(t) {
			continue
		}
		ref, more := addrs.ParseReference(t)
		if more.HasErrors() {
			diags = append(diags, diag.FromHCL(more)...)
			continue
		}
		u.Refs = append(u.Refs, ref)
		u.List = append(u.List, useOf(ref, t.RootName()))
		u.Repeats = u.Repeats || ref.Kind == addrs.RefCount || ref.Kind == addrs.RefEach || ref.Kind == addrs.RefSelf
	}
	return diags
}

func useOf(ref addrs.Reference, root string) Use {
	use := Use{Kind: ref.Kind, Name: ref.Name, Resource: ref.Resource, path: [3]string{root, ref.Name}}
	switch {
	case ref.Kind == addrs.RefResource && (ref.Resource.Mode != addrs.Managed || root == "resource"):
		use.path = [3]string{root, ref.Resource.Type, ref.Resource.Name}
	case ref.Kind == addrs.RefResource:
		use.path = [3]string{root, ref.Resource.Name}
	}
	if ref.Output != "" || ref.Kind == addrs.RefResource && ref.Key != addrs.NoKey {
		use.Parts = []Part{{ref.Key, ref.Output}}
	}
	return use
}

// merge sorts List by path and joins the uses of one thing.
func (u *Uses) merge() {
	slices.SortStableFunc(u.List, func(a, b Use) int { return slices.Compare(a.path[:], b.path[:]) })
	merged := u.List[:0]
	for _, use := range u.List {
		if len(merged) == 0 || merged[len(merged)-1].path != use.path {
			merged = append(merged, use)
			continue
		}
		if last := &merged[len(merged)-1]; last.Parts == nil || use.Parts == nil {
			last.Parts = nil
		} else {
			last.Parts = append(last.Parts, use.Parts...)
		}
	}
	u.List = merged
}

// impure cannot see into JSON or templates, and so takes them for impure.
func impure(expr hcl.Expression) (found bool) {
	native, ok := expr.(hclsyntax.Expression)
	if !ok {
		return true
	}
	_ = hclsyntax.VisitAll(native, func(n hclsyntax.Node) hcl.Diagnostics {
		if call, ok := n.(*hclsyntax.FunctionCallExpr); ok {
			switch strings.TrimPrefix(call.Name, "core::") {
			case "uuid", "bcrypt", "timestamp", "templatefile", "templatestring":
				found = true
			}
		}
		return nil
	})
	return found
}

// loops cannot see into JSON either.
func loops(expr hcl.Expression) (found bool) {
	native, ok := expr.(hclsyntax.Expression)
	if !ok {
		return true
	}
	_ = hclsyntax.VisitAll(native, func(n hclsyntax.Node) hcl.Diagnostics {
		_, isFor := n.(*hclsyntax.ForExpr)
		found = found || isFor
		return nil
	})
	return found
}
