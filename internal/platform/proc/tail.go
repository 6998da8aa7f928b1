package proc

import (
	"bytes"
	"strings"
	"sync"
)

// tailSize is enough for the start of a Go panic's trace.
const tailSize = 16 << 10

// Tail is a writer that keeps the end of a child's output, for the report of its
// failure. The zero Tail is ready, and safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	text []byte
}

// Write never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p[max(0, len(p)-tailSize-1):]...)
	if len(t.text) > 2*tailSize {
		t.text = t.text[:copy(t.text, t.text[len(t.text)-tailSize-1:])]
	}
	return len(p), nil
}

// String gives the last 16 KiB as valid text, from the start of a line if it can.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.text
	if len(text) > tailSize {
		text = text[len(text)-tailSize:]
		if _, rest, ok := bytes.Cut(text, []byte("\n")); ok && len(rest) > 0 {
			text = rest
		}
	}
	return strings.ToValidUTF8(strings.TrimSpace(string(text)), "?")
}
