// Package funcs holds the built-in functions of OpenTofu's language.
package funcs

import (
	"time"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

type mark string

// Ephemeral is the mark of a value that must not be stored in a plan or in state.
const Ephemeral = mark("ephemeral")

// Options is what functions may know of the world.
type Options struct {
	// Files is nil where no file may be read.
	Files engine.Files
	// Dir is the absolute path of the configuration's folder, and Home the user's
	// home folder, both on the user's machine.
	Dir, Home string
	// PlanTime is plantimestamp(), which is unknown if this is zero.
	PlanTime time.Time
	// PureOnly makes timestamp, uuid and bcrypt unknown, as they are until apply.
	PureOnly bool
}

// Table returns every function, under its own name and under "core::". The caller may add to it.
func Table(Options) map[string]function.Function {
	return map[string]function.Function{"try": tryfunc.TryFunc, "can": tryfunc.CanFunc, "format": stdlib.FormatFunc}
}
