// Package diag is the one form in which errors and warnings travel from any
// process of a fleet to the user.
package diag

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a source file. Line and Column start at 1.
type Position struct {
	Line   int `msgpack:"line"`
	Column int `msgpack:"column"`
	Byte   int `msgpack:"byte"`
}

// Diagnostic is one error or warning. Only Summary is required.
type Diagnostic struct {
	Warning bool   `msgpack:"warning,omitempty"`
	Summary string `msgpack:"summary"`
	Detail  string `msgpack:"detail,omitempty"`
	// Topic is set on a warning that an option can hide.
	Topic string `msgpack:"topic,omitempty"`
	// Address names the resource concerned.
	Address string `msgpack:"address,omitempty"`
	// File is relative to the configuration's folder.
	File  string   `msgpack:"file,omitempty"`
	Start Position `msgpack:"start,omitempty"`
	End   Position `msgpack:"end,omitempty"`
}

// String gives the diagnostic without colour or source text.
func (d Diagnostic) String() string {
	var parts []string
	if d.File != "" {
		parts = append(parts, fmt.Sprintf("%s:%d", d.File, d.Start.Line))
	}
	for _, s := range []string{d.Address, d.Summary, d.Detail} {
		if s != "" {
			parts = append(parts, s)
		}
	}
	return strings.Join(parts, ": ")
}

// List is a sequence of diagnostics. It is an error only through Err.
type List []Diagnostic

// Errorf returns a list of one error.
func Errorf(summary, detail string, args ...any) List {
	return List{{Summary: summary, Detail: fmt.Sprintf(detail, args...)}}
}

// Warningf returns a list of one warning.
func Warningf(summary, detail string, args ...any) List {
	return List{{Warning: true, Summary: summary, Detail: fmt.Sprintf(detail, args...)}}
}

// FromError recovers the list behind an error made by Err, and makes any other
// error a list of one. A nil error gives nil.
func FromError(err error) List {
	if err == nil {
		return nil
	}
	if l, ok := errors.AsType[listError](err); ok {
		return List(l)
	}
	return List{{Summary: err.Error()}}
}

// HasErrors reports whether the list holds anything but warnings.
func (l List) HasErrors() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return !d.Warning })
}

// Err returns the whole list as an error, or nil if it has only warnings.
func (l List) Err() error {
	if !l.HasErrors() {
		return nil
	}
	return listError(l)
}

// About returns a copy in which every diagnostic without an address has this one.
func (l List) About(address string) List {
	out := slices.Clone(l)
	for i := range out {
		if out[i].Address == "" {
			out[i].Address = address
		}
	}
	return out
}

type listError List

func (l listError) Error() string {
	var lines []string
	for _, d := range l {
		if !d.Warning {
			lines = append(lines, d.String())
		}
	}
	return strings.Join(lines, "\n")
}
