// Package paths finds the arguments that a provider may take for names of files.
// No schema says which those are, so it goes by their values.
package paths

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Leaving lists the arguments of a body that lead out of the configuration's folder.
func Leaving(body cty.Value) []engine.Path { return find(body, engine.LeavesFolder) }

// All lists the arguments of a body that look like names of files anywhere.
func All(body cty.Value) []engine.Path { return find(body, engine.MayNameFile) }

type finder struct {
	wanted func(text string) bool
	found  []engine.Path
}

func find(body cty.Value, wanted func(string) bool) []engine.Path {
	f := finder{wanted: wanted}
	f.visit(body, engine.Path{})
	return f.found
}

// visit is given, in at, what is known of the place of a value.
func (f *finder) visit(value cty.Value, at engine.Path) {
	if value.IsMarked() {
		value, _ = value.Unmark()
		at.Sensitive = true
	}
	switch {
	case value.Type() == cty.String:
		if at.Name = certainPart(value); f.wanted(at.Name) {
			f.found = append(f.found, at)
		}
	case value.IsKnown() && !value.IsNull() && value.CanIterateElements():
		for key, element := range value.Elements() {
			inner := at
			if value.Type().IsObjectType() {
				inner.Argument = key.AsString()
			}
			f.visit(element, inner)
		}
	}
}

// certainPart gives a string, or for one that is not known yet the folder that it starts with.
func certainPart(value cty.Value) string {
	if !value.IsKnown() {
		prefix := value.Range().StringPrefix()
		return prefix[:strings.LastIndex(prefix, "/")+1]
	}
	if value.IsNull() {
		return ""
	}
	return value.AsString()
}
