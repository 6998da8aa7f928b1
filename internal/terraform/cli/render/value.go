package render

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// mostOutput is how much of one output is shown unasked.
const mostOutput = 64 << 10

// Outputs writes a line of the form name = value for each output. Unless whole is
// set, very long values are shortened.
func Outputs(w io.Writer, outputs []*tfstate.Output, whole bool) error {
	p := newPrinter(w, Options{})
	for _, o := range outputs {
		text := "<sensitive>"
		if !o.Sensitive {
			v, err := o.Value()
			if err != nil {
				return err
			}
			text = Value(v)
		}
		if !whole && len(text) > mostOutput {
			text = terminal.Shorten(text, mostText) + " (shortened: \"flotilla output\" gives all of it)"
		}
		p.put(terminal.CleanLine(o.Name), " = ", text, "\n")
	}
	return p.Flush()
}

// Value spells a value, whole, much as an expression that would give it. What has
// a mark is hidden.
func Value(v cty.Value) string {
	var b strings.Builder
	writeValue(&b, v, "")
	return b.String()
}

func writeValue(b *strings.Builder, v cty.Value, indent string) {
	switch ty := v.Type(); {
	case !v.IsKnown():
		b.WriteString(unknownText)
	case v.HasMark(funcs.Ephemeral):
		b.WriteString("(ephemeral value)")
	case v.IsMarked():
		b.WriteString("(sensitive value)")
	case v.IsNull():
		b.WriteString(typedNull(ty))
	case multiline(v):
		writeHeredoc(b, v.AsString(), indent)
	case ty == cty.String:
		b.WriteString(strconv.Quote(v.AsString()))
	case ty.IsPrimitiveType():
		b.WriteString(literal(v))
	case ty.IsCollectionType():
		b.WriteString(conversion(ty) + "(")
		writeElements(b, v, indent)
		b.WriteString(")")
	default:
		writeElements(b, v, indent)
	}
}

func conversion(ty cty.Type) string {
	switch {
	case ty.IsListType():
		return "tolist"
	case ty.IsSetType():
		return "toset"
	case ty.IsMapType():
		return "tomap"
	}
	return "to" + ty.FriendlyName()
}

func typedNull(ty cty.Type) string {
	switch {
	case ty == cty.DynamicPseudoType:
		return "null"
	case ty.IsPrimitiveType():
		return conversion(ty) + "(null)"
	case ty.IsCollectionType():
		return conversion(ty) + "(null) /* of " + ty.ElementType().FriendlyName() + " */"
	}
	return "null /* " + ty.FriendlyName() + " */"
}

func writeElements(b *strings.Builder, v cty.Value, indent string) {
	keyed := v.Type().IsMapType() || v.Type().IsObjectType()
	left, right, end := "[", "]", ","
	if keyed {
		left, right, end = "{", "}", ""
	}
	b.WriteString(left)
	for key, element := range v.Elements() {
		b.WriteString("\n  " + indent)
		if keyed {
			b.WriteString(strconv.Quote(key.AsString()) + " = ")
		}
		writeValue(b, element, indent+"  ")
		b.WriteString(end)
	}
	if v.LengthInt() > 0 {
		b.WriteString("\n" + indent)
	}
	b.WriteString(right)
}

func writeHeredoc(b *strings.Builder, text, indent string) {
	lines := strings.Split(terminal.Clean(text), "\n")
	marker := "EOT"
	for slices.ContainsFunc(lines, func(line string) bool { return strings.TrimSpace(line) == marker }) {
		marker += "_"
	}
	b.WriteString("<<")
	if indent != "" {
		b.WriteString("-")
	}
	b.WriteString(marker)
	for _, line := range append(lines, marker) {
		b.WriteString("\n" + indent + line)
	}
}
