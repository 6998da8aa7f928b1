package terminal

import (
	"regexp"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Sink takes the place of the streams for commands whose output is for machines.
type Sink interface {
	Diagnostics(diag.List)
	Notice(text string)
}

// Divert sends diagnostics and notices to s from now on.
func (u *UI) Divert(s Sink) { u.sink = s }

// Witness is a Sink that takes a run's progress too.
type Witness interface {
	Sink
	Progress([]engine.Progress)
}

// Copy is like Divert, but everything is shown as well.
func (u *UI) Copy(s Witness) { u.copied = s }

// Diverted reports whether standard output is for a machine.
func (u *UI) Diverted() bool { return u.sink != nil }

// Sink gives what Divert was given, or else what Copy was.
func (u *UI) Sink() Sink {
	if u.sink != nil {
		return u.sink
	}
	return u.copied
}

// Overhear passes on, without styles, what is given to Printf. If the UI is diverted,
// that text is not shown, and no question is asked.
func (u *UI) Overhear(hear func(text string)) {
	styles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	u.overhear = func(text string) { hear(styles.ReplaceAllString(text, "")) }
}

// silent reports whether nothing is shown to a person.
func (u *UI) silent() bool { return u.sink != nil && u.overhear != nil }
