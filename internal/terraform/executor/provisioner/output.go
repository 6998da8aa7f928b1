package provisioner

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
)

const (
	suppressed = "(output suppressed due to sensitive value in config)"
	// maxLine is where a line with no end is broken.
	maxLine = 32 << 10
)

// output shows a provisioner's lines to the user, and keeps the last for an error.
type output struct {
	hidden bool
	tail   proc.Tail

	mu  sync.Mutex
	log func(string)
}

func (o *output) show(line string) {
	if o.hidden {
		line = suppressed
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.log != nil {
		o.log(line)
	}
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log = nil
}

func (o *output) copy(r io.Reader) {
	lines := bufio.NewScanner(io.TeeReader(r, &o.tail))
	lines.Split(splitLines)
	for lines.Scan() {
		if line := strings.TrimRightFunc(lines.Text(), unicode.IsSpace); line != "" {
			o.show(strings.ToValidUTF8(line, "\uFFFD"))
		}
	}
}

// splitLines ends a line at a carriage return too, as progress bars do.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 {
		return i + 1, data[:i], nil
	}
	if len(data) >= maxLine || atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
