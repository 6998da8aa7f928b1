// Package generate writes random scenarios for the differential suite: a valid
// configuration, then rounds of edits, faults and drift with an apply after each.
package generate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

const (
	rounds   = 4
	maxDepth = 2
)

// Odds says, in percent, how often some things happen.
type Odds struct {
	// fail is for a command to meet faults, and retry for it to be repeated after them.
	fail, retry int
	// partial and other are for a command to have -target or -exclude, or another option.
	partial, other int
	createFirst    int
}

var (
	// Calm mostly leaves a stack whole.
	Calm = Odds{fail: 25, retry: 50, partial: 18, other: 19, createFirst: 20}
	// Rough piles partial runs on failures, and so on deposed and tainted objects.
	Rough = Odds{fail: 60, retry: 10, partial: 54, other: 23, createFirst: 35}
)

type generator struct {
	*rand.Rand
	odds  Odds
	root  *module
	names int
	steps []string
}

// Scenario returns the text of the scenario that a seed stands for.
func Scenario(seed uint64, odds Odds) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), odds: odds}
	g.root = g.newModule("", 0, 3+g.IntN(5))
	archive := &txtar.Archive{Files: g.root.files()}
	g.command("apply", false)
	for round := 2; round <= rounds; round++ {
		for range 1 + g.IntN(4) {
			g.edit()
		}
		for _, f := range g.root.files() {
			archive.Files = append(archive.Files, txtar.File{Name: fmt.Sprintf("%d/%s", round, f.Name), Data: f.Data})
		}
		for _, n := range g.root.nodes {
			n.imported = false
		}
		g.step("edit %d", round)
		g.command(pick(g, "apply", "apply", "apply-saved"), true)
	}
	g.command("destroy", false)
	archive.Comment = fmt.Appendf(nil, "# Generated from seed %d.\n%s\n\n", seed, strings.Join(g.steps, "\n"))
	return string(txtar.Format(archive))
}

func (g *generator) step(format string, args ...any) {
	g.steps = append(g.steps, fmt.Sprintf(format, args...))
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) newName() string {
	g.names++
	return fmt.Sprintf("n%02d", g.names)
}

func (g *generator) newModule(dir string, depth, nodes int) *module {
	m := &module{dir: dir, depth: depth}
	for i := range nodes {
		g.insert(m, i)
	}
	m.output = g.refs(m, len(m.nodes), 90)
	return m
}

func (g *generator) insert(m *module, at int) {
	n := &node{kind: pick(g, thing, thing, thing, thing, thing, legacy, builtin, echo, local, call, call), name: g.newName()}
	n.label = n.name
	switch {
	case n.kind == call && m.depth == maxDepth:
		n.kind = thing
	case g.chance(3):
		n.kind = check
	case m.depth == 0 && g.chance(5):
		n.kind = alias
	}
	if n.kind == call {
		n.child = g.newModule(m.dir+n.name+"/", m.depth+1, 1+g.IntN(3))
	}
	n.createFirst = g.chance(g.odds.createFirst)
	n.secret = g.chance(75)
	g.shape(n)
	n.checked, n.brittle = g.chance(10), g.chance(15)
	m.nodes = slices.Insert(m.nodes, at, n)
	g.repeat(n)
	g.wire(m, at)
}

func (g *generator) repeat(n *node) {
	if n.kind.repeats() {
		n.repeat, n.size = pick(g, single, single, single, counted, keyed), pick(g, 0, 1, 2, 2, 2, 3)
		if n.leader = nil; g.chance(5) {
			n.repeat = optional
		}
		n.joins = alone
		if n.repeat != single && g.chance(35) || g.chance(3) {
			n.joins = pick(g, inCommand, inCommand, inConnection)
		}
	}
}

// wire gives a node new references to those before it.
func (g *generator) wire(m *module, at int) {
	n := m.nodes[at]
	n.valueRefs, n.imageRefs = g.refs(m, at, 70), g.refs(m, at, 35)
	n.dependsOn, n.leader, n.provider, n.trigger = nil, nil, nil, trigger{}
	if at == 0 {
		return
	}
	if other := pick(g, m.nodes[:at]...); other.kind.repeats() && g.chance(20) {
		n.dependsOn = other
	}
	if other := pick(g, m.nodes[:at]...); other.kind.managed() && g.chance(35) {
		n.trigger = g.watch(other)
	}
	if other := pick(g, m.nodes[:at]...); n.kind.repeats() && other.firstKey() != "" && g.chance(30) {
		n.leader, n.repeat = other, other.repeat
		if other.kind.managed() && g.chance(50) {
			n.trigger = g.watch(other)
		}
	}
	if other := pick(g, m.nodes[:at]...); other.kind == alias && (n.kind == thing || n.kind == echo) {
		n.provider = other
	}
}

func (g *generator) refs(m *module, before, percent int) []ref {
	var refs []ref
	for ; g.chance(percent); percent /= 3 {
		if before == 0 || m.depth > 0 && g.chance(30) {
			refs = append(refs, ref{})
			continue
		}
		r := ref{to: pick(g, m.nodes[:before]...), attribute: "output", first: g.chance(30)}
		switch r.to.kind {
		case check, alias:
			continue
		case call:
			r.attribute = "out"
		case builtin:
			r.attribute = pick(g, "id", "output")
		case thing, legacy:
			r.attribute = pick(g, "id", "id", "output", "name")
		}
		refs = append(refs, r)
	}
	return refs
}

// place is a node, with the way to its first instance.
type place struct {
	module *module
	index  int
	// within is the module's address, and prefix that of its objects' names.
	within, prefix string
}

func (p place) node() *node { return p.module.nodes[p.index] }

func (p place) objectName() string {
	return p.prefix + p.node().name + [...]string{"", "_0", "_a", ""}[p.node().repeat]
}

func (m *module) places(within, prefix string) []place {
	var all []place
	for i, n := range m.nodes {
		p := place{m, i, within, prefix}
		all = append(all, p)
		if n.child != nil {
			all = append(all, n.child.places(within+n.address()+n.firstKey()+".", p.objectName()+".")...)
		}
	}
	return all
}

// somewhere picks a node of one of the kinds, if there is any.
func (g *generator) somewhere(kinds ...kind) (place, bool) {
	places := slices.DeleteFunc(g.root.places("", ""), func(p place) bool { return !slices.Contains(kinds, p.node().kind) })
	if len(places) == 0 {
		return place{}, false
	}
	return pick(g, places...), true
}
