package value

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path leads to a nested property by names (string) and indexes (int). The name
// "*" stands for every name or index.
type Path []any

// ParsePath reads a path such as a.b[0]["c.d"].*.
func ParsePath(text string) (Path, error) {
	var p Path
	for rest := text; rest != ""; {
		var step any
		var ok bool
		if rest[0] == '[' {
			step, rest, ok = parseBrackets(rest[1:])
		} else {
			if len(p) > 0 {
				rest = strings.TrimPrefix(rest, ".")
			}
			end := strings.IndexAny(rest+".", ".[")
			if end == 0 && len(p) > 0 && strings.HasPrefix(rest, "[") {
				continue
			}
			step, rest, ok = rest[:end], rest[end:], end > 0
		}
		if !ok {
			return nil, fmt.Errorf("%q is not a property path", text)
		}
		p = append(p, step)
	}
	return p, nil
}

func parseBrackets(s string) (step any, rest string, ok bool) {
	if !strings.HasPrefix(s, `"`) {
		inside, rest, closed := strings.Cut(s, "]")
		if inside == "*" {
			return inside, rest, closed
		}
		index, err := strconv.Atoi(inside)
		return index, rest, closed && err == nil && index >= 0
	}
	for i := 1; i < len(s); i++ {
		if strings.HasPrefix(s[i:], `\"`) {
			i++
		} else if s[i] == '"' {
			rest, ok = strings.CutPrefix(s[i+1:], "]")
			return strings.ReplaceAll(s[1:i], `\"`, `"`), rest, ok
		}
	}
	return nil, "", false
}

func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		name, isName := step.(string)
		switch {
		case !isName:
			fmt.Fprintf(&b, "[%d]", step)
		case name == "" || strings.ContainsAny(name, `.[]" `):
			b.WriteString(`["` + strings.ReplaceAll(name, `"`, `\"`) + `"]`)
		case i > 0:
			b.WriteString("." + name)
		default:
			b.WriteString(name)
		}
	}
	return b.String()
}

// In returns what the path leads to within v, or nil.
func (p Path) In(v any) any {
	for _, step := range p {
		m, _ := v.(Map)
		list, _ := v.([]any)
		if name, isName := step.(string); isName {
			v = m[name]
		} else {
			v = at(list, step.(int))
		}
	}
	return v
}

// Covers reports whether other leads to what p leads to, or into it.
func (p Path) Covers(other Path) bool {
	return len(p) <= len(other) &&
		slices.EqualFunc(p, other[:len(p)], func(a, b any) bool { return a == "*" || a == b })
}

// Covered reports whether one of the paths, given as text, covers p.
func (p Path) Covered(paths []string) bool {
	return slices.ContainsFunc(paths, func(text string) bool {
		outer, err := ParsePath(text)
		return err == nil && len(outer) > 0 && outer.Covers(p)
	})
}

// IgnoreChanges returns news with the values at the paths put back to those of
// olds. A path into something that was added or removed stays as it is in news.
func IgnoreChanges(news, olds Map, paths []string) Map {
	for _, text := range paths {
		if p, err := ParsePath(text); err == nil && len(p) > 0 {
			news, _ = restore(p, olds, news, false).(Map)
		}
	}
	return news
}

// restore puts back one path. exposed says that old is part of a secret and new is not.
func restore(p Path, old, new any, exposed bool) any {
	if len(p) == 0 {
		if exposed {
			return Secret(old)
		}
		return old
	}
	old, oldSecret := Reveal(old)
	exposed = exposed || oldSecret
	if inner, secret := Reveal(new); secret {
		return Secret(restore(p, old, inner, false))
	}
	if newList, ok := new.([]any); ok {
		oldList, _ := old.([]any)
		newList = slices.Clone(newList)
		for i := range min(len(oldList), len(newList)) {
			if p[0] == "*" || p[0] == i {
				newList[i] = restore(p[1:], oldList[i], newList[i], exposed)
			}
		}
		return newList
	}
	newMap, ok := Object(new)
	if !ok {
		return new
	}
	oldMap, _ := Object(old)
	out := With(newMap, nil)
	for _, k := range Keys(oldMap, newMap) {
		before, had := oldMap[k]
		_, has := newMap[k]
		switch {
		case p[0] != "*" && p[0] != k:
		case len(p) == 1 && !had:
			delete(out, k)
		case len(p) == 1 || has:
			out[k] = restore(p[1:], before, newMap[k], exposed)
		}
	}
	return out
}
