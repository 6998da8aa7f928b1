package generate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// kind is how references to a node begin.
type kind string

const (
	thing   kind = "sim_thing"
	legacy  kind = "simsdk_thing"
	builtin kind = "terraform_data"
	echo    kind = "data.sim_echo"
	local   kind = "local"
	call    kind = "module"
)

func (k kind) managed() bool { return k == thing || k == legacy || k == builtin }

type repetition int

const (
	single repetition = iota
	counted
	keyed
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
	// Raising value updates the object, and raising image replaces it.
	value, image           int
	valueRefs, imageRefs   []ref
	dependsOn, triggeredBy *node
	createFirst            bool
	ignoreValue            bool
	secret                 bool
	child                  *module
}

// ref reads an attribute of a node, or with no node the module's input.
type ref struct {
	to        *node
	attribute string
	// first reads one instance rather than all.
	first bool
}

func (n *node) address() string { return string(n.kind) + "." + n.label }

func (n *node) firstKey() string { return [...]string{"", "[0]", `["a"]`}[n.repeat] }

func (r ref) String() string {
	switch n := r.to; {
	case n == nil:
		return "var.in"
	case n.kind == local:
		return n.address()
	case n.repeat == single:
		return n.address() + "." + r.attribute
	case r.first && n.size > 0:
		return n.address() + n.firstKey() + "." + r.attribute
	case n.repeat == counted:
		return fmt.Sprintf(`join("+", %s[*].%s)`, n.address(), r.attribute)
	default:
		return fmt.Sprintf(`join("+", [for o in %s : o.%s])`, n.address(), r.attribute)
	}
}

func template(constant int, refs []ref) string {
	text := fmt.Sprint(constant)
	for _, r := range refs {
		text += "/${" + r.String() + "}"
	}
	return `"` + text + `"`
}

// files renders a module and all below it.
func (m *module) files() []txtar.File {
	var blocks []string
	for _, n := range m.nodes {
		blocks = append(blocks, n.block())
	}
	blocks = append(blocks, m.history...)
	blocks = append(blocks, fmt.Sprintf(`variable "prefix" { default = "" }
variable "in" { default = "" }
output "out" { value = %s }`, template(0, m.output)))
	files := []txtar.File{{Name: m.dir + "main.tf", Data: []byte(strings.Join(blocks, "\n") + "\n")}}
	for _, n := range m.nodes {
		if n.child != nil {
			files = append(files, n.child.files()...)
		}
	}
	return files
}

func (n *node) block() string {
	value := template(n.value, n.valueRefs)
	if n.kind == local {
		return fmt.Sprintf("locals { %s = %s }", n.label, value)
	}
	name := "${var.prefix}" + n.name + [...]string{"", "_${count.index}", "_${each.key}"}[n.repeat]
	head, lines := fmt.Sprintf("resource %q %q", n.kind, n.label), n.metaArguments()
	switch n.kind {
	case call:
		head = fmt.Sprintf("module %q", n.label)
		lines = append(lines, fmt.Sprintf(`source = "./%s"`, n.name), `prefix = "`+name+`."`, "in = "+value)
	case echo:
		head = fmt.Sprintf(`data "sim_echo" %q`, n.label)
		lines = append(lines, `name = "`+name+`"`, "value = "+value)
	case builtin:
		lines = append(lines, "input = "+value, "triggers_replace = "+template(n.image, n.imageRefs))
	default:
		lines = append(lines, `name = "`+name+`"`, "value = "+value, "image = "+template(n.image, n.imageRefs))
		if n.secret {
			lines = append(lines, `tags = { hidden = sensitive("s") }`)
		}
	}
	return head + " {\n  " + strings.Join(slices.Concat(lines, n.lifecycle()), "\n  ") + "\n}"
}

func (n *node) metaArguments() []string {
	var lines []string
	switch n.repeat {
	case counted:
		lines = append(lines, fmt.Sprint("count = ", n.size))
	case keyed:
		lines = append(lines, "for_each = toset(["+strings.Join([]string{`"a"`, `"b"`, `"c"`}[:n.size], ", ")+"])")
	}
	if n.dependsOn != nil {
		lines = append(lines, "depends_on = ["+n.dependsOn.address()+"]")
	}
	return lines
}

func (n *node) lifecycle() []string {
	var lines []string
	if n.createFirst {
		lines = append(lines, "  create_before_destroy = true")
	}
	if n.ignoreValue && n.kind != builtin {
		lines = append(lines, "  ignore_changes = [value]")
	}
	if t := n.triggeredBy; t != nil && (t.repeat == single || t.size > 0) {
		lines = append(lines, "  replace_triggered_by = ["+t.address()+"]")
	}
	if !n.kind.managed() || lines == nil {
		return nil
	}
	return slices.Concat([]string{"lifecycle {"}, lines, []string{"}"})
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
		if gone(n.triggeredBy) {
			n.triggeredBy = nil
		}
	}
	m.output = slices.DeleteFunc(m.output, func(r ref) bool { return r.to != nil && !slices.Contains(m.nodes, r.to) })
}
