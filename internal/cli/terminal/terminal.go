// Package terminal is the user's terminal, or the pipes that stand in for it: colour,
// diagnostics, prompts and progress. Text that comes from users or providers
// passes through [Clean] before it is shown.
package terminal

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"

	"golang.org/x/term"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

const (
	defaultWidth  = 78
	defaultHeight = 24
	leastWidth    = 20
)

// UI writes to the user's streams. Its fields and modes are set before it is
// shared; after that it is safe for concurrent use.
type UI struct {
	// Source gives the text of a file that a diagnostic names, or nil.
	Source func(file string) []byte
	// Folding says how similar diagnostics are shortened.
	Folding Folding
	// Omit, if set, picks warnings that the user does not want to see.
	Omit func(diag.Diagnostic) bool
	// Terse shows diagnostics as Pulumi does: all on standard error, and with no line
	// broken, since programs look for words in them.
	Terse bool

	in       *bufio.Reader
	inTerm   *os.File
	out, err stream
	// sink.go sets these.
	sink     Sink
	copied   Witness
	overhear func(text string)

	mu       sync.Mutex
	failure  error
	liveRows int
}

type stream struct {
	w     io.Writer
	term  *os.File
	style Style
}

// New returns a UI that has colour on streams that are terminals, unless
// NO_COLOR is set or TERM is dumb.
func New(in io.Reader, out, errOut io.Writer, getenv func(string) string) *UI {
	open := func(w io.Writer) stream {
		s := stream{w: w}
		if getenv("TERM") != "dumb" {
			s.term = terminal(w)
		}
		s.style = s.term != nil && getenv("NO_COLOR") == ""
		return s
	}
	return &UI{in: bufio.NewReader(in), inTerm: terminal(in), out: open(out), err: open(errOut)}
}

func terminal(v any) *os.File {
	if f, ok := v.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}

func (s stream) size() (width, height int) {
	if s.term != nil {
		if w, h, err := term.GetSize(int(s.term.Fd())); err == nil && w >= leastWidth {
			return w, h
		}
	}
	return defaultWidth, defaultHeight
}

// NoColor turns colour off, and with it live progress: no escape is written.
func (u *UI) NoColor() { u.out.style, u.err.style = false, false }

// NoQuestions has commands behave as if standard input were no terminal.
func (u *UI) NoQuestions() { u.inTerm = nil }

// Style is the style of standard output.
func (u *UI) Style() Style { return u.out.style }

// Width is the number of columns of standard output; 78 in a pipe.
func (u *UI) Width() int {
	width, _ := u.out.size()
	return width
}

// Terminal reports whether standard output is a terminal.
func (u *UI) Terminal() bool { return u.out.term != nil }

// Interactive reports whether standard input is a terminal.
func (u *UI) Interactive() bool { return u.inTerm != nil }

// In is standard input.
func (u *UI) In() io.Reader { return u.in }

// Out is standard output. It neither cleans nor buffers what it is given.
func (u *UI) Out() io.Writer { return writer{u, u.out.w} }

// ErrOut is like Out, for standard error.
func (u *UI) ErrOut() io.Writer { return writer{u, u.err.w} }

// Failure is the first error met in writing standard output, so that a command
// whose output was cut short does not exit 0.
func (u *UI) Failure() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.failure
}

// Printf writes to standard output. The format is trusted and may be styled;
// arguments that are text are cleaned.
func (u *UI) Printf(format string, args ...any) {
	text := fmt.Appendf(nil, format, cleanArgs(args)...)
	if u.overhear != nil {
		u.overhear(string(text))
	}
	if !u.silent() {
		u.write(u.out.w, text)
	}
}

// Noticef is like Printf for a line about the command itself rather than its
// result. It goes to standard error.
func (u *UI) Noticef(format string, args ...any) {
	u.line(u.err.w, fmt.Sprintf(format, cleanArgs(args)...))
}

// Resultf is like Noticef, on standard output.
func (u *UI) Resultf(format string, args ...any) {
	u.line(u.out.w, fmt.Sprintf(format, cleanArgs(args)...))
}

func (u *UI) line(w io.Writer, text string) {
	if u.copied != nil {
		u.copied.Notice(text)
	}
	if u.sink != nil {
		u.sink.Notice(text)
		return
	}
	u.write(w, []byte(text+"\n"))
}

// JSON writes v, indented, to standard output.
func (u *UI) JSON(v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	_, err = u.Out().Write(append(CleanJSON(text), '\n'))
	return err
}

func cleanArgs(args []any) []any {
	out := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case error, fmt.Stringer:
			arg = fmt.Sprint(arg)
		}
		if v := reflect.ValueOf(arg); v.Kind() == reflect.String {
			arg = Clean(v.String())
		}
		out[i] = arg
	}
	return out
}

type writer struct {
	u *UI
	w io.Writer
}

func (w writer) Write(p []byte) (int, error) {
	w.u.mu.Lock()
	defer w.u.mu.Unlock()
	if w.u.liveRows > 0 {
		_, _ = w.u.put(w.u.out.w, w.u.eraseLive())
	}
	return w.u.put(w.w, p)
}

// write drops its error, which Failure keeps.
func (u *UI) write(w io.Writer, p []byte) { _, _ = writer{u, w}.Write(p) }

func (u *UI) put(w io.Writer, p []byte) (int, error) {
	n, err := w.Write(p)
	if err != nil && u.failure == nil && w == u.out.w {
		u.failure = err
	}
	return n, err
}

// paint writes lines that stay, and below them rows that the next write erases.
func (u *UI) paint(lines []byte, rows []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	frame := append(u.eraseLive(), lines...)
	for _, row := range rows {
		frame = append(append(frame, row...), '\n')
	}
	u.liveRows = len(rows)
	if len(frame) > 0 {
		_, _ = u.put(u.out.w, frame)
	}
}

func (u *UI) eraseLive() []byte {
	if u.liveRows == 0 {
		return nil
	}
	rows := u.liveRows
	u.liveRows = 0
	return fmt.Appendf(nil, "\r\x1b[%dA\x1b[J", rows)
}
