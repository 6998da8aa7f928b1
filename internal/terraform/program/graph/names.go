package graph

// NameExpressions tells the expressions and bodies of each node whose they are, so that
// one which takes too much memory can be named.
func (g *Graph) NameExpressions() {
	for _, n := range g.Nodes {
		if n.Expr != nil {
			n.Expr.Owner = n.String()
		}
		if n.Body != nil {
			n.Body.Owner = n.String()
		}
		if n.Repeat.Expr != nil {
			n.Repeat.Expr.Owner = n.String()
		}
	}
}
