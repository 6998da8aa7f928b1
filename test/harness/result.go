package harness

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Result is how a program ended. Its checks return it, so that they chain.
type Result struct {
	Command string
	// Code is the exit code, or -1 after a signal.
	Code           int
	Stdout, Stderr string

	t testing.TB
}

// String gives the command and all that it wrote.
func (r Result) String() string {
	return fmt.Sprintf("$ %s\n%s%s[exit %d]", r.Command, r.Stdout, r.Stderr, r.Code)
}

// OK ends the test unless the exit code is 0.
func (r Result) OK() Result {
	r.t.Helper()
	return r.Exits(0)
}

// Exits ends the test unless the exit code is the given one.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit %d:\n%s", code, r)
	}
	return r
}

// Says fails the test for each text that is in neither output. Runs of white
// space count as one, since messages are wrapped.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !r.contains(text) {
			r.t.Errorf("want %q in:\n%s", text, r)
		}
	}
	return r
}

// Omits is the opposite of Says.
func (r Result) Omits(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if r.contains(text) {
			r.t.Errorf("want no %q in:\n%s", text, r)
		}
	}
	return r
}

func (r Result) contains(text string) bool {
	flat := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	return strings.Contains(flat(r.Stdout+"\n"+r.Stderr), flat(text))
}

// JSON decodes the standard output.
func (r Result) JSON(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		r.t.Fatalf("%v:\n%s", err, r)
	}
}

// Lines gives the lines of the standard output.
func (r Result) Lines() []string {
	return strings.FieldsFunc(r.Stdout, func(c rune) bool { return c == '\n' })
}
