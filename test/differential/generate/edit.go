package generate

import (
	"fmt"
	"slices"
)

// edit makes one change to the configuration.
func (g *generator) edit() {
	p, ok := g.somewhere(thing, legacy, builtin, echo, local, call)
	if !ok {
		g.insert(g.root, 0)
		return
	}
	m, n := p.module, p.node()
	switch roll := g.IntN(100); {
	case roll < 22:
		n.value++
	case roll < 25:
		g.shape(n)
	case roll < 40:
		n.image++
	case roll < 43:
		g.adopt()
	case roll < 50:
		g.insert(m, g.IntN(len(m.nodes)+1))
	case roll < 60:
		g.remove(p)
	case roll < 68:
		n.size = g.IntN(4)
	case roll < 73:
		g.repeat(n)
	case roll < 80:
		g.wire(m, p.index)
	case roll < 85: // moving a node to the end may reverse dependencies
		m.nodes = append(slices.Delete(m.nodes, p.index, p.index+1), n)
		g.wire(m, len(m.nodes)-1)
	case roll < 89:
		n.createFirst = !n.createFirst
	case roll < 93:
		n.secret = !n.secret
	default:
		g.rename(p)
	}
	m.dropStaleRefs()
}

// adopt puts an object into the cloud, and a block for it at the end of the root module.
func (g *generator) adopt() {
	n := &node{kind: thing, name: g.newName(), imported: true}
	n.label = n.name
	g.root.nodes = append(g.root.nodes, n)
	g.wire(g.root, len(g.root.nodes)-1)
	g.step("cloud put %s %s 0", thing, n.name)
	if g.chance(70) {
		g.step("cloud drift %s-1 image 0", n.name)
	}
}

func (g *generator) remove(p place) {
	m, n := p.module, p.node()
	m.nodes = slices.Delete(m.nodes, p.index, p.index+1)
	if n.kind.managed() && g.chance(20) {
		m.history = append(m.history, fmt.Sprintf("removed {\n  from = %s\n  lifecycle { destroy = false }\n}", n.address()))
	}
}

func (g *generator) rename(p place) {
	n := p.node()
	from := n.address()
	n.label = g.newName()
	if n.kind.managed() || n.kind == call {
		p.module.history = append(p.module.history, fmt.Sprintf("moved {\n  from = %s\n  to = %s\n}", from, n.address()))
	}
}

// command adds an apply or a destroy, perhaps against a cloud that has drifted or
// fails. After a failure it is repeated against a sound one.
func (g *generator) command(verb string, withOptions bool) {
	if p, ok := g.somewhere(thing, legacy); ok && len(g.steps) > 0 && g.chance(25) {
		g.step(pick(g, "? cloud remove %s-1", "? cloud drift %s-1 value drifted", "? cloud drift %s-1 image drifted"), p.objectName())
	}
	if p, ok := g.somewhere(thing, legacy, builtin); ok && withOptions && g.chance(8) {
		g.step("? run %s '%s'", pick(g, "taint", "taint", "state rm"), p.within+p.node().address()+p.node().firstKey())
	}
	var option string
	if withOptions {
		option = g.option()
	}
	if !g.chance(g.odds.fail) {
		g.step("? %s%s", verb, option)
		return
	}
	for range 3 {
		if p, ok := g.somewhere(thing, legacy); ok {
			g.step("cloud fail %s %s", pick(g, "refuse create", "partial create", "refuse update", "refuse delete", "refuse delete"), p.objectName())
		}
	}
	g.step("? %s%s", verb, option)
	g.step("cloud heal")
	if g.chance(g.odds.retry) {
		g.step("? %s", verb)
	}
}

func (g *generator) option() string {
	p, ok := g.somewhere(thing, legacy, builtin, call)
	if !ok {
		return ""
	}
	address, key := p.within+p.node().address(), p.node().firstKey()
	partial, other := g.odds.partial, g.odds.other
	switch roll := g.IntN(100); {
	case roll < partial*4/6:
		return fmt.Sprintf(" '-target=%s%s'", address, pick(g, "", key))
	case roll < partial*5/6:
		return fmt.Sprintf(" '-exclude=%s'", address)
	case roll < partial:
		return fmt.Sprintf(" -destroy '-target=%s'", address)
	case roll < partial+other-9 && p.node().kind != call:
		return fmt.Sprintf(" '-replace=%s%s'", address, key)
	case roll < partial+other-4:
		return " -refresh=false"
	case roll < partial+other:
		return " -refresh-only"
	}
	return ""
}
