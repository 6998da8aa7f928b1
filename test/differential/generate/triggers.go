package generate

// trigger is an entry of replace_triggered_by.
type trigger struct {
	to *node
	// path follows the key of an instance. Without it and keyed, the whole resource is watched.
	path  string
	keyed bool
}

// The paths that may be watched. Some lead nowhere, as does a map's key after a period.
var (
	thingPaths = []string{
		"", ".id", ".output", ".value", ".tags", `.tags["stamp"]`, ".tags.stamp", `.tags["only1"]`,
		".rule", ".rule[0].port", ".rule.0.port", `.rule[0]["port"]`, ".label",
	}
	builtinPaths = []string{"", ".id", ".output", ".input", ".triggers_replace"}
)

func (g *generator) watch(other *node) trigger {
	paths := thingPaths
	if other.kind == builtin {
		paths = builtinPaths
	}
	if g.chance(25) {
		return trigger{to: other}
	}
	return trigger{other, pick(g, paths...), true}
}

// watched spells a node's trigger. One that follows its leader watches the instance with its own key.
func (n *node) watched() string {
	t := n.trigger
	switch {
	case !t.keyed:
		return t.to.address()
	case t.to == n.leader:
		return t.to.address() + n.ownKey() + t.path
	}
	return t.to.address() + t.to.firstKey() + t.path
}

func (n *node) ownKey() string {
	return [...]string{counted: "[count.index]", keyed: "[each.key]"}[n.repeat]
}

// joining is how the instances of a thing refer to the first of them.
type joining int

const (
	alone joining = iota
	inCommand
	inConnection
)

// provisioner renders one that notes in a log what it was given.
func (n *node) provisioner() []string {
	if n.joins == alone || n.repeat == optional {
		return nil
	}
	first := n.address() + n.firstKey() + ".id"
	if n.joins == inCommand {
		return []string{`provisioner "local-exec" { command = "echo ${` + first + `} > ${self.name}.log" }`}
	}
	return []string{`provisioner "local-exec" { command = "echo ${self.id} > ${self.name}.log" }`, "connection { host = " + first + " }"}
}
