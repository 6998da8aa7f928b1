// Package render writes plans, state and output values for people, in the layout
// that OpenTofu's users know.
//
// Two values are first compared into a tree of nodes, which a printer then lays
// out. A sensitive value never gets into the tree, and all text that does is
// quoted or cleaned when it is printed.
package render

// action is what happens to a node.
type action uint8

const (
	same action = iota
	added
	removed
	updated
)

// kind says how a node is laid out.
type kind uint8

const (
	// scalar has text, or for a string its raw text in quoted.
	scalar kind = iota
	// heredoc has a child for each line.
	heredoc
	// encoded is a string of JSON. Its one child is the document.
	encoded
	// transition has two children, for before and after.
	transition
	secret
	secretBlock

	// list shows the unchanged neighbours of a change; set does not.
	list
	set
	// mapping has quoted keys. So has nestedMap, whose elements end in commas.
	mapping
	nestedMap
	// object is a plain value; nested is one that has a schema.
	object
	nested
	block
)

// node is the comparison of one value before and after.
type node struct {
	kind   kind
	action action
	// label is the node's name or key within its parent.
	label  string
	text   string
	quoted bool
	// forces says that the change forces a replacement.
	forces bool
	// warning is a comment of two lines, about a change of sensitivity.
	warning  [2]string
	children []*node
	// blocks are a block's nested blocks. Their label is their type, and their
	// text is their key, if any.
	blocks []*node
}

const unknownText = "(known after apply)"

// settle makes an unchanged node updated if something in it has changed.
func (n *node) settle() *node {
	for _, group := range [][]*node{n.children, n.blocks} {
		for _, c := range group {
			if n.action == same && c.action != same {
				n.action = updated
			}
		}
	}
	return n
}

func (n *node) named(label string) *node {
	n.label = label
	return n
}

func becomes(before, after *node) *node {
	return &node{kind: transition, action: updated, children: []*node{before, after}}
}
