package differential

import (
	"encoding/json"
	"slices"
	"strings"
)

// jsonPlan is the part of `show -json` that says what will happen.
type jsonPlan struct {
	Resources []resourceChange  `json:"resource_changes"`
	Drift     []resourceChange  `json:"resource_drift"`
	Outputs   map[string]change `json:"output_changes"`
}

type resourceChange struct {
	Address  string `json:"address"`
	Previous string `json:"previous_address"`
	Type     string `json:"type"`
	Name     string `json:"name"`
	Deposed  string `json:"deposed"`
	Reason   string `json:"action_reason"`
	Change   change `json:"change"`
}

type change struct {
	Actions   []string             `json:"actions"`
	Before    json.RawMessage      `json:"before"`
	After     json.RawMessage      `json:"after"`
	Unknown   any                  `json:"after_unknown"`
	Sensitive any                  `json:"after_sensitive"`
	Replace   []json.RawMessage    `json:"replace_paths"`
	Importing *struct{ ID string } `json:"importing"`
}

func (c change) action() string { return strings.Join(c.Actions, "+") }

func (c change) marks() string {
	return field("unknown", truePaths(".", c.Unknown)...) + field("sensitive", truePaths(".", c.Sensitive)...)
}

func (p *player) planFacts(plan *jsonPlan) []string {
	var facts []string
	for _, r := range plan.Resources {
		// OpenTofu lists ephemeral resources only up to 1.11.
		if r.Change.action() != "open" {
			facts = append(facts, "plans "+p.describe(r))
		}
	}
	for _, r := range plan.Drift {
		facts = append(facts, "finds drift "+p.describe(r))
	}
	for name, c := range plan.Outputs {
		fact := "plans output " + name + " " + c.action()
		if c.action() != "no-op" {
			fact += " " + p.outputValue(name, c.After) + c.marks()
		}
		facts = append(facts, fact)
	}
	slices.Sort(facts)
	return facts
}

func (p *player) outputValue(name string, value json.RawMessage) string {
	if slices.Contains(p.masks, name) {
		return "(masked)"
	}
	return p.canonical(value)
}

func (p *player) describe(r resourceChange) string {
	c := r.Change
	fact := r.Address + flagField("deposed", r.Deposed != "") + " " + c.action() + field("from", r.Previous) + field("because", r.Reason)
	if c.Importing != nil {
		fact += field("imports", c.Importing.ID)
	}
	if c.action() == "no-op" {
		return fact
	}
	if after := p.attributes(c.After); after != "null" {
		fact += " " + after
	}
	return fact + field("forced-by", p.sortedJSON(c.Replace)...) + c.marks()
}

func (p *player) sortedJSON(list []json.RawMessage) []string {
	texts := make([]string, len(list))
	for i, raw := range list {
		texts[i] = p.canonical(raw)
	}
	slices.Sort(texts)
	return texts
}
