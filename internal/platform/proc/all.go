package proc

import "sync"

// living holds every *Process that has not ended.
var living sync.Map

// KillAll kills every child, with all that it has started. It does not wait.
func KillAll() {
	for p := range living.Range {
		p.(*Process).signal((*group).kill)
	}
	killKept()
}
