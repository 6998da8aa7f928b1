package etcdtest

import (
	"fmt"
	"os"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Example is Client for an example, which has no test to clean up after it. It
// panics if etcd does not start.
func Example() (client *clientv3.Client, stop func()) {
	dir, err := os.MkdirTemp("", "etcd")
	if err != nil {
		panic(err)
	}
	e := &example{func() { _ = os.RemoveAll(dir) }}
	return start(e, dir).Client(), func() {
		for _, f := range slices.Backward(*e) {
			f()
		}
	}
}

// example is the functions that clean up after one.
type example []func()

func (*example) Helper()                           {}
func (*example) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (e *example) Cleanup(f func())                { *e = append(*e, f) }
