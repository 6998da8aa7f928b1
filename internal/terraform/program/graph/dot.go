package graph

import (
	"fmt"
	"slices"
	"strings"
)

// DOT draws the graph for Graphviz, with the names that `tofu graph` uses. Each
// arrow leads to what its tail needs.
func (g *Graph) DOT() string {
	var d drawing
	for _, n := range g.Nodes {
		if shape := map[Kind]string{Resource: "box", Ephemeral: "box", Provider: "diamond", Variable: "note"}[n.Kind]; shape != "" {
			d.shape(n.vertex(), n.String(), shape)
		}
		for _, need := range n.Needs {
			d.arrow(n.vertex(), need.vertex())
		}
	}
	return d.String()
}

// drawing holds lines of the DOT language.
type drawing struct{ shapes, arrows []string }

func (d *drawing) shape(vertex, label, shape string) {
	d.shapes = append(d.shapes, fmt.Sprintf("\t\t%q [label = %q, shape = %q]\n", vertex, label, shape))
}

func (d *drawing) arrow(from, to string) {
	d.arrows = append(d.arrows, fmt.Sprintf("\t\t%q -> %q\n", from, to))
}

func (d *drawing) String() string {
	slices.Sort(d.shapes)
	slices.Sort(d.arrows)
	lines := slices.Compact(slices.Concat(d.shapes, d.arrows))
	return "digraph {\n\tcompound = \"true\"\n\tnewrank = \"true\"\n\tsubgraph \"root\" {\n" + strings.Join(lines, "") + "\t}\n}\n"
}

func (n *Node) vertex() string {
	if n.Kind == Expand || n.Kind == Close || n.Kind == Provider || n.Kind == Variable && n.Module.Parent == nil {
		return "[root] " + n.String()
	}
	return "[root] " + n.String() + " (expand)"
}
