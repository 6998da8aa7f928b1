package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// canonical is JSON with sorted keys and exact numbers, of which masked values
// keep only their presence.
func (p *player) canonical(raw json.RawMessage) string {
	return p.encode(p.decode(raw))
}

// attributes is canonical for a resource's values, to which null and absent are the same.
func (p *player) attributes(raw json.RawMessage) string {
	value := p.decode(raw)
	if object, ok := value.(map[string]any); ok {
		maps.DeleteFunc(object, func(_ string, v any) bool { return v == nil })
	}
	return p.encode(value)
}

func (p *player) decode(raw json.RawMessage) any {
	if len(raw) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	p.check(decoder.Decode(&value))
	return p.mask(value)
}

func (p *player) mask(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			v[name] = p.mask(field)
			if field != nil && slices.Contains(p.masks, name) {
				v[name] = "(masked)"
			}
		}
	case []any:
		for i := range v {
			v[i] = p.mask(v[i])
		}
	}
	return value
}

func (p *player) encode(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	p.check(encoder.Encode(value))
	return strings.TrimSpace(b.String())
}

// truePaths lists the places where a tree such as after_unknown holds true.
func truePaths(path string, tree any) []string {
	var paths []string
	switch v := tree.(type) {
	case bool:
		if v {
			paths = []string{path}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			paths = append(paths, truePaths(strings.TrimSuffix(path, ".")+"."+name, v[name])...)
		}
	case []any:
		for i, element := range v {
			paths = append(paths, truePaths(fmt.Sprintf("%s[%d]", path, i), element)...)
		}
	}
	return paths
}

// field is " name=value", or nothing for an empty value.
func field(name string, values ...string) string {
	if text := strings.Join(values, ","); text != "" {
		return " " + name + "=" + text
	}
	return ""
}

func flagField(name string, set bool) string {
	if set {
		return " " + name
	}
	return ""
}

var (
	uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// Scenarios write their own times in the last century, so that those are compared.
	now = regexp.MustCompile(`2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
)

// scrub removes what differs between two plays under one engine.
func (p *player) scrub(fact string) string {
	fact = strings.ReplaceAll(fact, p.project.Dir, "$WORK")
	fact = strings.ReplaceAll(fact, "registry.terraform.io/hashicorp/sim", "registry.opentofu.org/hashicorp/sim")
	return now.ReplaceAllString(uuid.ReplaceAllString(fact, "(uuid)"), "(now)")
}

// printedFacts compares JSON by value, without what names the engine or the moment,
// and other output line by line.
func (p *player) printedFacts(stdout string) []string {
	if !json.Valid([]byte(stdout)) {
		var facts []string
		for line := range strings.Lines(stdout) {
			facts = append(facts, fmt.Sprintf("prints %q", line))
		}
		return facts
	}
	value := p.decode([]byte(stdout))
	object, ok := value.(map[string]any)
	if !ok {
		return []string{"prints " + p.encode(value)}
	}
	delete(object, "terraform_version")
	if prior, ok := object["prior_state"].(map[string]any); ok {
		delete(prior, "terraform_version")
	}
	delete(object, "timestamp")
	if set, ok := object["relevant_attributes"].([]any); ok { // OpenTofu's order is random
		slices.SortFunc(set, func(a, b any) int { return strings.Compare(p.encode(a), p.encode(b)) })
	}
	var facts []string
	for _, name := range slices.Sorted(maps.Keys(object)) {
		facts = append(facts, "prints "+name+": "+p.encode(object[name]))
	}
	return facts
}
