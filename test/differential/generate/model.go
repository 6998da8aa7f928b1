package generate

import "slices"

// kind is how references to a node begin.
type kind string

const (
	thing   kind = "sim_thing"
	legacy  kind = "simsdk_thing"
	builtin kind = "terraform_data"
	echo    kind = "data.sim_echo"
	local   kind = "local"
	call    kind = "module"
	check   kind = "check"
	alias   kind = "sim"
)

func (k kind) managed() bool { return k == thing || k == legacy || k == builtin }

// valued is false for the blocks that nothing can read.
func (k kind) valued() bool { return k != check && k != alias }

func (k kind) repeats() bool { return k.valued() && k != local }

type repetition int

const (
	single repetition = iota
	counted
	keyed
	optional
)

// module is a list of nodes, each of which refers only to earlier ones.
type module struct {
	dir     string
	depth   int
	nodes   []*node
	output  []ref
	history []string // moved and removed blocks
}

type node struct {
	kind kind
	// name is the object's in the cloud. It stays when label, the block's, is changed.
	name, label string
	repeat      repetition
	size        int
	// leader has the same repetition, and gives this node its instances in place of size.
	leader *node
	// Raising value updates the object, and raising image replaces it.
	value, image         int
	valueRefs, imageRefs []ref
	dependsOn, provider  *node
	trigger              trigger
	joins                joining
	shapes
	// A checked node has conditions. A brittle one's fails once it has been replaced.
	checked, brittle bool
	// imported holds for one round.
	imported    bool
	createFirst bool
	secret      bool
	child       *module
}

// ref reads an attribute of a node, or with no node the module's input.
type ref struct {
	to        *node
	attribute string
	// first reads one instance rather than all.
	first bool
}

func (n *node) address() string { return string(n.kind) + "." + n.label }

func (n *node) firstKey() string { return [...]string{"", "[0]", `["a"]`, ""}[n.repeat] }

// exists reports whether the node has any instance.
func (n *node) exists() bool {
	if n.leader != nil {
		return n.leader.exists()
	}
	return n.repeat == single || n.size > 0
}

// dropStaleRefs drops every reference to a node that is no longer earlier than its user.
func (m *module) dropStaleRefs() {
	for i, n := range m.nodes {
		gone := func(other *node) bool { return other != nil && !slices.Contains(m.nodes[:i], other) }
		n.valueRefs = slices.DeleteFunc(n.valueRefs, func(r ref) bool { return gone(r.to) })
		n.imageRefs = slices.DeleteFunc(n.imageRefs, func(r ref) bool { return gone(r.to) })
		if gone(n.dependsOn) {
			n.dependsOn = nil
		}
		if gone(n.trigger.to) {
			n.trigger = trigger{}
		}
		if n.leader != nil && (gone(n.leader) || n.leader.repeat != n.repeat) {
			n.leader = nil
		}
	}
	m.output = slices.DeleteFunc(m.output, func(r ref) bool { return r.to != nil && !slices.Contains(m.nodes, r.to) })
}
