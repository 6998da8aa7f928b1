//go:build realtools && unix

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
)

const bucketDelay = 50 * time.Millisecond

// traffic is what an apply has put beside the state.
type traffic struct{ entries, bytes atomic.Int64 }

func slowBucket(b testing.TB) (*servers.Server, *traffic) {
	server := servers.S3(b)
	journal := new(traffic)
	server.Intercept(func(r servers.Request) servers.Fault {
		if r.Action == http.MethodPut && strings.Contains(r.Key, ".flotilla/") {
			journal.entries.Add(1)
			journal.bytes.Add(int64(len(r.Data)))
		}
		return servers.Fault{Delay: bucketDelay}
	})
	return server, journal
}

// BenchmarkBucket applies with the state in a bucket that is far away, at the default
// parallelism: resources that exist only in the state, and ones that need an intent.
func BenchmarkBucket(b *testing.B) {
	n := scaled(2000)
	b.Run("null_resource", func(b *testing.B) {
		inBucket(b, fmt.Sprintf("%d null_resource", n), func(name string, server *servers.Server) cost {
			w := flat(n)
			p := initialised(b, name, server.Block()+w.files, server.Env...)
			c := mustMeasure(b, p, engine(b, name), "apply", "-auto-approve")
			p.Write("terraform.tfstate", string(server.Objects()[servers.Key]))
			checkState(b, p, w.refers)
			return c
		})
	})
	b.Run("sim_vm", func(b *testing.B) {
		inBucket(b, fmt.Sprintf("%d sim_vm", n), func(name string, server *servers.Server) cost { return applyVMs(b, name, server, n) })
	})
	b.Run("journal", func(b *testing.B) {
		lines := "\n### The journal of one apply\n\n| Resources | Entries | Bytes | Bytes for each |\n|--:|--:|--:|--:|\n"
		for _, n := range []int{n / 4, n, 4 * n} {
			server, journal := slowBucket(b)
			applyVMs(b, "flotilla", server, n)
			lines += fmt.Sprintf("| %d | %d | %d | %d |\n", n, journal.entries.Load(), journal.bytes.Load(), journal.bytes.Load()/int64(n))
		}
		fmt.Println(lines)
	})
}

func inBucket(b *testing.B, what string, apply func(name string, server *servers.Server) cost) {
	t := &table{title: fmt.Sprintf("%s in a bucket, %s a request", what, bucketDelay)}
	defer t.print()
	for range *repeats {
		for _, name := range []string{"flotilla", "tofu"} {
			if name == "flotilla" || wanted(name) {
				server, _ := slowBucket(b)
				t.add("apply", name, apply(name, server))
			}
		}
	}
}

func applyVMs(b *testing.B, name string, server *servers.Server, n int) cost {
	cloud := slowCloud(b, 0)
	p := initialised(b, name, server.Block()+things("sim_vm", "vm", "p${count.index}", n), append(server.Env, cloud.Env())...)
	c := mustMeasure(b, p, engine(b, name), "apply", "-auto-approve")
	span(b, cloud, n)
	if stored := strings.Count(string(server.Objects()[servers.Key]), `"index_key"`); stored != n {
		b.Fatalf("the state has %d resources, not %d", stored, n)
	}
	return c
}
