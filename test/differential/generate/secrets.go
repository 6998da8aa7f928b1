package generate

import (
	"fmt"
	"strings"
)

// shapes is what a thing has beside its value and image: a map, dynamic blocks, and
// a list of ignored changes. All follow its value, and are sensitive while it is secret.
type shapes struct {
	tags    tagsShape
	blocks  blocksShape
	ignored []string
}

type tagsShape int

const (
	noTags tagsShape = iota
	secretElement
	secretMap
)

type blocksShape int

const (
	noBlocks blocksShape = iota
	// secretCollection and secretCondition have a sensitive for_each, and secretItem a sensitive element in it.
	secretCollection
	secretCondition
	secretItem
	secretSet
)

// shape gives a node new shapes.
func (g *generator) shape(n *node) {
	n.shapes = shapes{}
	if g.chance(45) {
		n.tags = pick(g, secretElement, secretMap, secretMap)
	}
	if g.chance(35) {
		n.blocks = pick(g, secretCollection, secretCondition, secretItem, secretSet)
	}
	if g.chance(10) {
		n.ignored = append(n.ignored, "value")
	}
	if n.tags != noTags && g.chance(50) {
		n.ignored = append(n.ignored, pick(g, `tags["stamp"]`, `tags["stamp"]`, `tags["only1"]`, `tags["absent"]`, "tags.stamp", "tags"))
	}
	if n.blocks != noBlocks && g.chance(30) {
		n.ignored = append(n.ignored, pick(g, "rule", "rule[0]", "rule[0].port", "label"))
	}
	if g.chance(3) {
		n.ignored = []string{"all"}
	}
}

func (n *node) hide(expression string) string {
	if n.secret {
		return "sensitive(" + expression + ")"
	}
	return expression
}

// shapeLines renders a thing's map and dynamic blocks.
func (n *node) shapeLines() []string {
	var lines []string
	stamp := template(n.value, n.valueRefs)
	switch n.tags {
	case secretElement:
		lines = append(lines, `tags = { team = "db", stamp = `+n.hide(stamp)+" }")
	case secretMap:
		lines = append(lines, "tags = "+n.hide(fmt.Sprintf(`{ team = "db", stamp = %s, only%d = "x" }`, stamp, n.value)))
	}
	dynamic := func(block, forEach, content string) {
		lines = append(lines, fmt.Sprintf("dynamic %q {\n    for_each = %s\n    content { %s }\n  }", block, forEach, content))
	}
	switch n.blocks {
	case secretCollection:
		dynamic("rule", n.hide(fmt.Sprintf("[%d, 80]", n.value+1)), "port = rule.value")
	case secretCondition:
		dynamic("rule", n.hide(stamp)+` != "1" ? [1] : []`, "port = 22")
	case secretItem:
		dynamic("rule", fmt.Sprintf("{ a = %s, b = 80 }", n.hide(fmt.Sprint(n.value+1))), "port = rule.value")
	case secretSet:
		dynamic("label", n.hide(fmt.Sprintf(`toset(["a", "v%d"])`, n.value)), "key = label.value")
	}
	return lines
}

func (n *node) ignoreChanges() string {
	if n.ignored[0] == "all" {
		return "ignore_changes = all"
	}
	return "ignore_changes = [" + strings.Join(n.ignored, ", ") + "]"
}
