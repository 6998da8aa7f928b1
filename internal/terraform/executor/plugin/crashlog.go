package plugin

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
)

const (
	maxLine = 2 << 10
	// traceLines of a panic reach well into the goroutine at fault. The rest, every
	// other goroutine, would push the cause out of the report.
	traceLines = 40
)

// logLine matches what plugins log. It may quote requests, and so secrets.
var logLine = regexp.MustCompile(`^(\{"@|\{"[a-z_]+":|([-0-9/:.TZ+ ]+)?\[(TRACE|DEBUG|INFO|WARN)\])`)

// crashLog keeps of a plugin's stderr what would explain its death.
type crashLog struct {
	mu   sync.Mutex
	line []byte
	// trace counts the lines since a panic began.
	trace int
	tail  proc.Tail
	// serving says that only a panic is kept from now on. The lines of a log entry
	// after its first look like any others, and may quote a request's credentials.
	serving bool
}

// serve is called when the plugin has started, and before it is sent anything.
func (c *crashLog) serve() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serving = true
	if c.trace == 0 {
		c.tail = proc.Tail{}
	}
}

func (c *crashLog) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for part := range bytes.Lines(p) {
		text, ended := bytes.CutSuffix(part, []byte("\n"))
		c.line = append(c.line, text[:min(len(text), maxLine-len(c.line))]...)
		if ended {
			c.endLine()
		}
	}
	return len(p), nil
}

func (c *crashLog) endLine() {
	if c.trace > 0 {
		c.trace++
	} else if beginsPanic(c.line) {
		c.trace, c.tail = 1, proc.Tail{}
	}
	if (c.trace > 0 || !c.serving) && c.trace <= traceLines && !logLine.Match(c.line) {
		_, _ = c.tail.Write(append(c.line, '\n'))
	}
	c.line = c.line[:0]
}

func beginsPanic(line []byte) bool {
	return bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: "))
}

// quote gives what was kept as the end of a sentence, or nothing.
func (c *crashLog) quote() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.line) > 0 {
		c.endLine()
	}
	if text := c.tail.String(); text != "" {
		return ". Its last output was:\n\n" + text
	}
	return ""
}
