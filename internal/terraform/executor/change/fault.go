package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// maxQuoted bounds a value in a message.
const maxQuoted = 200

// Fault is one way in which a provider's answer breaks the rules.
type Fault struct {
	Path schema.Path
	// format has a %s for each value.
	format string
	values []cty.Value
}

// Describe words the fault. It quotes no value that overlaps a sensitive path.
func (f Fault) Describe(sensitive []schema.Path) string {
	overlaps := func(p schema.Path) bool { return p.HasPrefix(f.Path) || f.Path.HasPrefix(p) }
	for _, p := range sensitive {
		// The keys of a sensitive map are as secret as its values.
		if f.Path.HasPrefix(p) {
			return p.String() + ": inconsistent values for sensitive attribute"
		}
	}
	args := make([]any, len(f.values))
	for i, v := range f.values {
		if args[i] = "(sensitive value)"; !slices.ContainsFunc(sensitive, overlaps) {
			args[i] = quote(v)
		}
	}
	text := fmt.Sprintf(f.format, args...)
	if len(f.Path) == 0 {
		return "the object " + text
	}
	return f.Path.String() + ": " + text
}

func quote(v cty.Value) string {
	if !v.IsKnown() {
		return "(known after apply)"
	}
	v = cty.UnknownAsNull(v)
	text, err := ctyjson.Marshal(v, v.Type())
	if err != nil {
		return v.Type().FriendlyName()
	}
	if len(text) > maxQuoted {
		return fmt.Sprintf("%.*s...", maxQuoted, text)
	}
	return string(text)
}

type faults []Fault

func (f *faults) add(at schema.Path, format string, values ...cty.Value) {
	*f = append(*f, Fault{slices.Clone(at), format, values})
}

// sorted undoes the random order in which attributes are visited.
func (f faults) sorted() []Fault {
	slices.SortStableFunc(f, func(a, b Fault) int { return strings.Compare(a.Path.String(), b.Path.String()) })
	return f
}
