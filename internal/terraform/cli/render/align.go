package render

import (
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// alignCells bounds the table of align, and so its time and memory.
const alignCells = 4 << 20

// edit pairs an index before with one after. The side that is missing is -1.
type edit struct{ before, after int }

// hunk is either edits that keep elements, or removals followed by additions.
type hunk []edit

// align matches up two sequences by a longest common subsequence. Where that
// would cost too much, what lies between their common ends is replaced whole.
func align[T comparable](before, after []T) []hunk {
	var hunks []hunk
	var gone, come hunk
	i, j := 0, 0
	common := commonLengths(before, after)
	for i < len(before) || j < len(after) {
		switch {
		case i < len(before) && j < len(after) && before[i] == after[j]:
			if len(gone)+len(come) > 0 {
				hunks, gone, come = append(hunks, append(gone, come...)), nil, nil
			}
			hunks = append(hunks, hunk{{i, j}})
			i, j = i+1, j+1
		case j == len(after) || i < len(before) && common(i+1, j) >= common(i, j+1):
			gone = append(gone, edit{i, -1})
			i++
		default:
			come = append(come, edit{-1, j})
			j++
		}
	}
	return append(hunks, append(gone, come...))
}

// commonLengths returns a function that ranks pairs of suffixes by how much they
// have in common.
func commonLengths[T comparable](before, after []T) func(i, j int) int {
	head, n, m := 0, len(before), len(after)
	for head < min(n, m) && before[head] == after[head] {
		head++
	}
	for min(n, m) > head && before[n-1] == after[m-1] {
		n, m = n-1, m-1
	}
	width := m - head + 1
	var table []int32
	if cells := (n - head + 1) * width; cells <= alignCells {
		table = make([]int32, cells)
	}
	common := func(i, j int) int {
		switch {
		case i > n || j > m:
			return -1
		case table == nil:
			return 0
		}
		return int(table[(i-head)*width+j-head])
	}
	for i := n - 1; table != nil && i >= head; i-- {
		for j := m - 1; j >= head; j-- {
			best := max(common(i+1, j), common(i, j+1))
			if before[i] == after[j] {
				best = common(i+1, j+1) + 1
			}
			table[(i-head)*width+j-head] = int32(best)
		}
	}
	return common
}

// pairOff turns removals and additions into updates, in order, while alike holds.
func (h hunk) pairOff(alike func(before, after int) bool) hunk {
	split := slices.IndexFunc(h, func(e edit) bool { return e.before < 0 })
	if split <= 0 {
		return h
	}
	gone, come := h[:split], h[split:]
	var out hunk
	for _, e := range gone {
		if len(come) > 0 && alike(e.before, come[0].after) {
			e.after, come = come[0].after, come[1:]
		}
		out = append(out, e)
	}
	return append(out, come...)
}

// fingerprints numbers values so that equal ones, marks aside, have one number.
// What is not wholly known equals nothing.
func fingerprints(before, after []cty.Value) (old, fresh []int) {
	ids := make([]int, len(before)+len(after))
	seen := map[string]int{}
	var buf []byte
	for i, v := range slices.Concat(before, after) {
		ids[i] = i
		if len(before) == 0 || len(after) == 0 {
			continue
		}
		var known bool
		if buf, known = spell(buf[:0], v); !known {
			continue
		}
		if id, ok := seen[string(buf)]; ok {
			ids[i] = id
		} else {
			seen[string(buf)] = i
		}
	}
	return ids[:len(before)], ids[len(before):]
}

func equal(a, b cty.Value) bool {
	old, fresh := fingerprints([]cty.Value{a}, []cty.Value{b})
	return old[0] == fresh[0]
}

// spell appends a text that only equal values share.
func spell(buf []byte, v cty.Value) (_ []byte, known bool) {
	v, _ = v.Unmark()
	switch ty := v.Type(); {
	case !v.IsKnown():
		return buf, false
	case v.IsNull():
		return append(buf, "null,"...), true
	case ty == cty.String:
		return strconv.AppendQuote(buf, v.AsString()), true
	case ty.IsPrimitiveType():
		return append(append(buf, literal(v)...), ','), true
	}
	keyed := v.Type().IsMapType() || v.Type().IsObjectType()
	buf = append(strconv.AppendBool(buf, keyed), '(')
	for key, element := range v.Elements() {
		if keyed {
			buf = strconv.AppendQuote(buf, key.AsString())
		}
		if buf, known = spell(buf, element); !known {
			return buf, false
		}
	}
	return append(buf, ')'), true
}
