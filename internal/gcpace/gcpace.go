// Package gcpace paces the garbage collector for a process whose heap may be tiny
// or huge. Go's default lets the heap double, which suits a large run, but makes
// a small one collect hundreds of times.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// slack is the least that the heap may grow by between collections.
	slack = 64 << 20
	// leastPercent is how much a large heap may grow by.
	leastPercent = 100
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
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(leastPercent, int(100*slack/max(live[0].Value.Uint64(), floor))))
	runtime.AddCleanup(new([64]byte), adjust, struct{}{})
}
