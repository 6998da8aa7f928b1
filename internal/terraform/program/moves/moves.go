// Package moves works out where moved blocks, and the adding or removing of
// count, take the objects of a state.
package moves

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/pkg/dag"
)

// statement is a moved block, written or implied.
type statement struct {
	module   addrs.Module
	block    *config.Moved
	from, to pattern
	keyed    bool
}

func newStatement(module addrs.Module, block *config.Moved) *statement {
	keyed := block.From.Keyed() || block.To.Keyed()
	return &statement{module, block, within(module, block.From, keyed), within(module, block.To, keyed), keyed}
}

func written(root *config.Config) (all []*statement) {
	for c := range root.All() {
		for _, block := range c.Module.Moved {
			all = append(all, newStatement(c.Path, block))
		}
	}
	return all
}

// Apply maps each of the instances that moves to its new address.
func Apply(root *config.Config, instances []addrs.Instance) (map[addrs.Instance]addrs.Instance, diag.List) {
	statements := written(root)
	if diags := checkAmbiguity(statements); diags.HasErrors() {
		return nil, diags
	}
	statements = append(statements, implied(root, statements, instances)...)
	if len(statements) == 0 {
		return nil, nil
	}
	statements, diags := order(statements)
	if diags.HasErrors() {
		return nil, diags
	}
	s := newState(instances)
	for _, st := range statements {
		s.apply(st)
	}
	return s.moved(), s.warnings()
}

// implied gives the moves between no key and index 0 that a change of count asks for.
func implied(root *config.Config, explicit []*statement, instances []addrs.Instance) (all []*statement) {
	taken := map[addrs.ConfigResource]bool{}
	for _, s := range explicit {
		taken[s.from.static()], taken[s.to.static()] = true, true
	}
	add := func(module addrs.Module, r config.Repetition, key addrs.Key, at hcl.Range, end func(addrs.Key) addrs.Target) {
		want := addrs.NoKey
		if r.Count != nil {
			want = addrs.IntKey(0)
		}
		if r.ForEach != nil || key == want || key != addrs.NoKey && key != addrs.IntKey(0) {
			return
		}
		if s := newStatement(module, &config.Moved{From: end(key), To: end(want), DeclRange: at}); !taken[s.from.static()] {
			taken[s.from.static()], all = true, append(all, s)
		}
	}
	modules := map[addrs.ModuleInstance]*config.Config{}
	for _, i := range instances {
		c, seen := modules[i.Module]
		if !seen {
			c = root
			for _, s := range i.Module.Steps() {
				if c = c.Children[s.Name]; c == nil {
					break
				}
				add(c.Parent.Path, c.Call.Repetition, s.Key, c.Call.DeclRange, func(key addrs.Key) addrs.Target {
					return addrs.Target{Module: addrs.RootInstance.Child(s.Name, key)}
				})
			}
			modules[i.Module] = c
		}
		if c != nil && c.Module.Resources[i.Resource] != nil {
			r := c.Module.Resources[i.Resource]
			add(c.Path, r.Repetition, i.Key, r.DeclRange, func(key addrs.Key) addrs.Target { return addrs.Target{Resource: i.Resource, Key: key} })
		}
	}
	slices.SortFunc(all, func(a, b *statement) int { return a.from.static().Compare(b.from.static()) })
	return all
}

// order puts a statement after those that bring objects to its source, and before
// one that takes the whole module away.
func order(statements []*statement) ([]*statement, diag.List) {
	var g dag.Graph[*statement]
	var ofModules []dag.ID
	byDestination := map[addrs.ConfigResource][]dag.ID{}
	for _, s := range statements {
		id := g.Add(s, 0)
		byDestination[s.to.static()] = append(byDestination[s.to.static()], id)
		if s.block.From.IsModule() {
			ofModules = append(ofModules, id)
		}
	}
	for i, s := range statements {
		id := dag.ID(i)
		for _, other := range byDestination[s.from.static()] {
			if other != id && g.Value(other).to.overlaps(s.from) {
				g.Need(id, other)
			}
		}
		for _, other := range ofModules {
			switch outer := g.Value(other); {
			case other == id:
			case outer.to.holds(s.from) || outer.to.holds(s.to):
				g.Need(id, other)
			case outer.from.holds(s.from) || outer.from.holds(s.to):
				g.Need(other, id)
			}
		}
	}
	if cycle := g.Cycle(); cycle != nil {
		var lines []string
		for _, id := range cycle {
			s := g.Value(id).block
			lines = append(lines, "  - "+s.DeclRange.String()+": "+s.From.String()+" to "+s.To.String())
		}
		return nil, diag.Errorf("Cyclic dependency in move statements", "These chained move statements form a cycle, and so there is no final location to move objects to:\n%s",
			strings.Join(lines, "\n")).At(g.Value(cycle[0]).block.DeclRange)
	}
	for i := range statements {
		g.Release(dag.ID(i))
	}
	var ordered []*statement
	for id, ok := g.Next(); ok; id, ok = g.Next() {
		ordered = append(ordered, g.Value(id))
		g.Done(id)
	}
	return ordered, nil
}

func checkAmbiguity(statements []*statement) (diags diag.List) {
	type end struct {
		addrs.Target
		keyed bool
	}
	from, to := map[end]*statement{}, map[end]*statement{}
	for _, s := range statements {
		source, destination := end{s.from.target(), s.keyed}, end{s.to.target(), s.keyed}
		var more diag.List
		if source == destination {
			more = diag.Errorf("Redundant move statement", "This statement declares a move from %s to the same address, which is the same as not declaring this move at all.", source)
		} else if first := from[source]; first != nil && !first.to.overlaps(s.to) {
			more = diag.Errorf("Ambiguous move statements", "A statement at %s declared that %s moved to %s, but this statement instead declares that it moved to %s.\n\nEach object can move to only one destination.",
				first.block.DeclRange, source, first.to.target(), destination)
		} else if first := to[destination]; first != nil && !first.from.overlaps(s.from) {
			more = diag.Errorf("Ambiguous move statements", "A statement at %s declared that %s moved to %s, but this statement instead declares that %s moved there.\n\nEach object can have moved from only one source.",
				first.block.DeclRange, first.from.target(), destination, source)
		}
		from[source], to[destination], diags = s, s, append(diags, more.At(s.block.DeclRange)...)
	}
	return diags
}

// Declarations tells what an evaluated configuration has.
type Declarations interface {
	// Instances lists those of a module.
	Instances(addrs.Module) []addrs.ModuleInstance
	// Has reports whether there is such a block or, if keyed, such an instance.
	Has(t addrs.Target, keyed bool) bool
}

// CheckSources reports the moved blocks whose source is still declared.
func CheckSources(root *config.Config, d Declarations) (diags diag.List) {
	for _, s := range written(root) {
		for _, m := range d.Instances(s.module) {
			from, to := s.block.From, s.block.To
			from.Module, to.Module = m.Join(from.Module), m.Join(to.Module)
			if d.Has(from, s.keyed) {
				diags = append(diags, diag.Errorf("Moved object still exists", "This statement declares a move from %s, but that is still declared.\n\n"+
					"Change your configuration so that it will be declared as %s instead.", from, to).At(s.block.DeclRange)...)
				break
			}
		}
	}
	return diags
}
