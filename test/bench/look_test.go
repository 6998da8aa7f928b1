//go:build realtools && unix

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// layers is so many groups of resources, each of which waits for the one before it.
func layers(depth, width int) string {
	var files strings.Builder
	for i := range depth {
		after := ""
		if i > 0 {
			after = fmt.Sprintf("sim_named.l%d", i-1)
		}
		fmt.Fprintf(&files, "resource \"sim_named\" \"l%d\" {\ncount = %d\nname = \"l%[1]d-${count.index}\"\ndepends_on = [%[3]s]\n}\n", i, width, after)
	}
	return files.String()
}

// BenchmarkLookingFirst applies resources that have an identity, with and without the
// look that goes before each create.
func BenchmarkLookingFirst(b *testing.B) {
	const off = "-- flotilla.hcl --\nfind \"off\" {\ntypes = [\"sim_named\"]\nid = null\n}\n"
	read, create := paced(200*time.Millisecond), paced(2*time.Second)
	t := &table{title: fmt.Sprintf("Looking first, with reads of %s and creates of %s", read, create)}
	defer t.print()
	for range *repeats {
		for _, shape := range []struct{ depth, width int }{{1, 100}, {3, 30}, {5, 1}} {
			n := shape.depth * shape.width
			for _, mode := range []struct {
				name, policy string
				looks        int
			}{{"without", off, 0}, {"with", "", n}} {
				cloud := slowCloud(b, create)
				cloud.Delay(simcloud.Match{Op: simcloud.Read}, read)
				p := initialised(b, "flotilla", layers(shape.depth, shape.width)+mode.policy, cloud.Env())
				t.add(fmt.Sprintf("apply %d deep, %d wide", shape.depth, shape.width), mode.name, mustMeasure(b, p, engine(b, "flotilla"), "apply", "-auto-approve"))
				span(b, cloud, n)
				if looks := len(cloud.Ledger().Matching(simcloud.Match{Op: simcloud.Read})); looks < mode.looks || looks > 2*mode.looks {
					b.Fatalf("%d looks %s looking first", looks, mode.name)
				}
			}
		}
	}
}
