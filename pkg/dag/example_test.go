package dag_test

import (
	"fmt"

	"github.com/flotilla-iac/flotilla/pkg/dag"
)

func Example() {
	var g dag.Graph[string]
	bucket := g.Add("bucket", 1)
	network := g.Add("network", 1)
	server := g.Add("server", 5)
	g.Need(server, network)
	for _, n := range []dag.ID{bucket, network, server} {
		g.Release(n)
	}
	g.Rank()

	for n, ok := g.Next(); ok; n, ok = g.Next() {
		fmt.Println(g.Value(n), g.Remaining(n))
		g.Done(n)
	}
	// Output:
	// network 6
	// server 5
	// bucket 1
}
