package graph

import (
	"fmt"
	"slices"
	"strings"
)

// DOT draws the graph for Graphviz, with the names that `tofu graph` uses. Each
// arrow leads to what its tail needs.
func (g *Graph) DOT() string {
	var shapes, arrows []string
	for _, n := range g.Nodes {
		if shape := map[Kind]string{Resource: "box", Ephemeral: "box", Provider: "diamond", Variable: "note"}[n.Kind]; shape != "" {
			shapes = append(shapes, fmt.Sprintf("\t\t%q [label = %q, shape = %q]\n", n.vertex(), n, shape))
		}
		for _, need := range n.Needs {
			arrows = append(arrows, fmt.Sprintf("\t\t%q -> %q\n", n.vertex(), need.vertex()))
		}
	}
	slices.Sort(shapes)
	slices.Sort(arrows)
	return "digraph {\n\tcompound = \"true\"\n\tnewrank = \"true\"\n\tsubgraph \"root\" {\n" +
		strings.Join(shapes, "") + strings.Join(arrows, "") + "\t}\n}\n"
}

func (n *Node) vertex() string {
	if n.Kind == Expand || n.Kind == Close || n.Kind == Provider || n.Kind == Variable && n.Module.Parent == nil {
		return "[root] " + n.String()
	}
	return "[root] " + n.String() + " (expand)"
}
