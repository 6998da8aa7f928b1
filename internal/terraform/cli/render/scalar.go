package render

import (
	"encoding/json"
	"math/big"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

const (
	// JSON that nests deeper than jsonDepth is shown as the string that it is.
	jsonDepth = 64
	// Beyond a binary exponent of mostExponent, decimal digits take too long.
	mostExponent = 1 << 14
)

// literal spells a number or a bool.
func literal(v cty.Value) string {
	if v.Type() == cty.Bool {
		return strconv.FormatBool(v.True())
	}
	f := v.AsBigFloat()
	if i, accuracy := f.Int64(); accuracy == big.Exact {
		return strconv.FormatInt(i, 10)
	}
	if exponent := f.MantExp(nil); max(exponent, -exponent) > mostExponent {
		return f.Text('x', -1)
	}
	return f.Text('f', -1)
}

func isString(v cty.Value) bool { return v.Type() == cty.String }

func compareScalars(p pair) *node {
	was, is := document(p.before), document(p.after)
	both := p.action() == same
	switch {
	case both && (isString(p.before) != isString(p.after) || present(was) != present(is)):
	case present(was) || present(is):
		n := (&node{kind: encoded, action: p.action(), children: []*node{compare(pair{before: was, after: is, untyped: true})}}).settle()
		if n.action == same && p.before.AsString() != p.after.AsString() {
			n.action = updated
		}
		return n
	case multiline(p.before) || multiline(p.after):
		return compareLines(p)
	case both && !equal(p.before, p.after):
	case isString(p.either()):
		return &node{action: p.action(), text: p.either().AsString(), quoted: true}
	default:
		return &node{action: p.action(), text: literal(p.either())}
	}
	return becomes(compareScalars(p.with(p.before, cty.NilVal)), compareScalars(p.with(cty.NilVal, p.after)))
}

func multiline(v cty.Value) bool { return isString(v) && strings.Contains(v.AsString(), "\n") }

func compareLines(p pair) *node {
	n := &node{kind: heredoc, action: p.action()}
	whole := p.either().AsString()
	before, after := strings.TrimSpace(whole), strings.TrimSpace(whole)
	if n.action == same {
		before = strings.TrimSpace(p.before.AsString())
		if before == after && p.before.AsString() != whole {
			// The change is in the very space that would be trimmed.
			before, after = p.before.AsString(), whole
		}
	}
	old, fresh := strings.Split(before, "\n"), strings.Split(after, "\n")
	for _, h := range align(old, fresh) {
		for _, e := range h {
			switch {
			case e.before < 0:
				n.children = append(n.children, &node{action: added, text: fresh[e.after]})
			case e.after < 0:
				n.children = append(n.children, &node{action: removed, text: old[e.before]})
			default:
				n.children = append(n.children, &node{text: old[e.before]})
			}
		}
	}
	return n.settle()
}

// document is the object or array that a string holds as JSON, or else absent.
func document(v cty.Value) cty.Value {
	if !isString(v) || !strings.HasPrefix(v.AsString(), "{") && !strings.HasPrefix(v.AsString(), "[") {
		return cty.NilVal
	}
	return parseJSON(v.AsString())
}

func parseJSON(text string) cty.Value {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var doc any
	if decoder.Decode(&doc) != nil || strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return cty.NilVal
	}
	return fromJSON(doc, jsonDepth)
}

func fromJSON(doc any, depth int) cty.Value {
	if depth == 0 {
		return cty.NilVal
	}
	switch doc := doc.(type) {
	case string:
		return cty.StringVal(doc)
	case bool:
		return cty.BoolVal(doc)
	case json.Number:
		number, _ := cty.ParseNumberVal(doc.String()) // Absent if it is out of range.
		return number
	case []any:
		values := make([]cty.Value, len(doc))
		for i, element := range doc {
			if values[i] = fromJSON(element, depth-1); !present(values[i]) {
				return cty.NilVal
			}
		}
		return cty.TupleVal(values)
	case map[string]any:
		values := make(map[string]cty.Value, len(doc))
		for key, element := range doc {
			if values[key] = fromJSON(element, depth-1); !present(values[key]) {
				return cty.NilVal
			}
		}
		return cty.ObjectVal(values)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}
