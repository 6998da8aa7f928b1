// Package gcpace paces the garbage collector for a process whose heap may be tiny
// or huge. Go's default lets the heap double, which makes a small run collect
// hundreds of times and a very large one take twice the memory it needs.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The slack is the least that the heap may grow by between collections. It is a
	// share of all that has been allocated, so that a short run stays small.
	leastSlack, mostSlack, slackShare = 24 << 20, 64 << 20, 12
	// plenty is the most, until that is less than half of the heap.
	plenty = 320 << 20
	// floor is the smallest live heap that the runtime reckons with.
	floor = 4 << 20
)

// Start sets the pace after every collection from now on, unless the user has set GOGC.
func Start() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

func adjust(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	heap := max(samples[0].Value.Uint64(), floor)
	slack := min(max(samples[1].Value.Uint64()/slackShare, leastSlack), mostSlack)
	growth := max(slack, min(heap, plenty), heap/2)
	debug.SetGCPercent(int(100 * growth / heap))
	runtime.AddCleanup(new([64]byte), adjust, struct{}{})
}
