package host

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// window bounds the calls and values that the driver holds for the program. The rest
// wait in the outbox, in order, where they count against the program's own memory.
type window struct {
	// limit is in bytes; 0 is none. The request that passes it is still admitted.
	limit, used int
	// sizes holds the size of each admitted request, by its ID, until its reply.
	sizes map[uint64]int
}

// requestOverhead stands for what the driver keeps of a request beside its data.
const requestOverhead = 256

// admit returns how many of the requests may be sent now.
func (w *window) admit(requests []Request) int {
	if w.limit == 0 {
		return len(requests)
	}
	for i, r := range requests {
		size := sizeOf(r)
		if size > 0 && w.used >= w.limit {
			return i
		}
		if size > 0 {
			w.used += size
			w.sizes[r.ID] = size
		}
	}
	return len(requests)
}

func (w *window) release(id uint64) {
	w.used -= w.sizes[id]
	delete(w.sizes, id)
}

// sizeOf counts only requests that end without any later one. A session waits for the
// program, so a window full of sessions would never open.
func sizeOf(r Request) int {
	switch {
	case r.Call != nil && r.Call.Effect != engine.Session:
		return requestOverhead + len(r.Call.Payload) + len(r.Call.Member.Values)
	case r.Record != nil:
		return requestOverhead + len(r.Record.Key) + len(r.Record.Data)
	}
	return 0
}
