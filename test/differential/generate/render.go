package generate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

func (r ref) String() string {
	switch n := r.to; {
	case n == nil:
		return "var.in"
	case n.kind == local:
		return n.address()
	case n.repeat == single:
		return n.address() + "." + r.attribute
	case r.first && n.exists():
		return n.address() + n.firstKey() + "." + r.attribute
	case n.repeat != keyed:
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
	switch n.kind {
	case local:
		return fmt.Sprintf("locals { %s = %s }", n.label, value)
	case check:
		if len(n.valueRefs) == 0 { // an assertion must refer to something
			value = template(n.value, []ref{{}})
		}
		return fmt.Sprintf("check %q {\n  %s\n}", n.label, strings.Join(condition("assert", "length("+value+") < 9"), "\n  "))
	case alias:
		return fmt.Sprintf("provider \"sim\" {\n  alias = %q\n  region = %s\n}", n.label, value)
	}
	name := "${var.prefix}" + n.name + [...]string{"", "_${count.index}", "_${each.key}", ""}[n.repeat]
	if l := n.leader; l != nil {
		value = strings.TrimSuffix(value, `"`) + "/${" + l.address() + n.ownKey() + "." + l.result() + `}"`
	}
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
		lines = slices.Concat(lines, n.shapeLines(), n.provisioner())
	}
	text := head + " {\n  " + strings.Join(slices.Concat(lines, n.lifecycle()), "\n  ") + "\n}"
	if n.imported && n.repeat == single {
		text += fmt.Sprintf("\nimport {\n  to = %s\n  id = \"%s-1\"\n}", n.address(), n.name)
	}
	return text
}

// result is the attribute that follows a node's value.
func (n *node) result() string {
	if n.kind == call {
		return "out"
	}
	return "output"
}

func condition(block, expression string) []string {
	return []string{block + " {", "  condition = " + expression, `  error_message = "It does not hold."`, "}"}
}

func (n *node) metaArguments() []string {
	var lines []string
	switch {
	case n.leader != nil && n.repeat == counted:
		lines = append(lines, "count = length("+n.leader.address()+")")
	case n.leader != nil:
		lines = append(lines, "for_each = "+n.leader.address())
	case n.repeat == counted:
		lines = append(lines, fmt.Sprint("count = ", n.size))
	case n.repeat == keyed:
		lines = append(lines, "for_each = toset(["+strings.Join([]string{`"a"`, `"b"`, `"c"`}[:n.size], ", ")+"])")
	}
	if n.dependsOn != nil {
		lines = append(lines, "depends_on = ["+n.dependsOn.address()+"]")
	}
	if n.provider != nil {
		lines = append(lines, "provider = "+n.provider.address())
	}
	return lines
}

func (n *node) lifecycle() []string {
	var lines []string
	if n.repeat == optional {
		lines = append(lines, fmt.Sprint("enabled = ", n.size > 0))
	}
	if n.checked && n.kind != call {
		lines = append(lines, condition("precondition", template(0, append([]ref{{}}, n.imageRefs...))+` != ""`)...)
		if n.brittle && n.kind == thing {
			lines = append(lines, condition("postcondition", `!endswith(self.id, "-2")`)...)
		} else {
			lines = append(lines, condition("postcondition", `self.output != ""`)...)
		}
	}
	if n.kind.managed() {
		lines = append(lines, n.replacement()...)
	}
	if lines == nil {
		return nil
	}
	return []string{"lifecycle {\n    " + strings.Join(lines, "\n    "), "}"}
}

func (n *node) replacement() []string {
	var lines []string
	if n.createFirst {
		lines = append(lines, "create_before_destroy = true")
	}
	if n.ignored != nil && n.kind != builtin {
		lines = append(lines, n.ignoreChanges())
	}
	if n.trigger.to != nil && n.trigger.to.exists() {
		lines = append(lines, "replace_triggered_by = ["+n.watched()+"]")
	}
	return lines
}
