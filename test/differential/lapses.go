package differential

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// A lapse is a fault of OpenTofu's own, which Flotilla must not copy. Each is told
// from what OpenTofu did, never from a difference, and only in steps that start with
// "?". Recorded scenarios pin what Flotilla does instead.

var (
	breakdown = regexp.MustCompile(`Error: Cycle|OPENTOFU CRASH|bug in OpenTofu`)
	forgotten = regexp.MustCompile(`from = (\S+)\s+lifecycle { destroy = false }`)
	ignoring  = regexp.MustCompile(`(?m)^resource "(\w+)" "(\w+)" \{\n(?: .*\n)*? +ignore_changes`)
	replacing = regexp.MustCompile(`^(plans (?:\S*\.)?(\w+\.\w+)(?:\[\S*\])? (?:delete\+create|create\+delete) .*) sensitive=(\S+)$`)
)

// lapse says why OpenTofu's answer to the step just played is no measure, if it is none.
func (p *player) lapse(run outcome, trace string, g graph) string {
	if failure := breakdown.FindString(run.planErrors + p.last.Stderr); failure != "" || run.plan == nil {
		return failure
	}
	for _, r := range run.plan.Resources {
		switch action := r.Change.action(); {
		case action == "delete" && p.spared[r.Type+"."+r.Name]:
			return "it deletes what a removed block says to keep"
		case action != "no-op" && g != nil && !g.carriesOut(r):
			return "it leaves out a change that its plan showed"
		}
	}
	if p.last.Code == 1 && dropsOrder(trace) {
		return "it fails after it has dropped order between providers"
	}
	return ""
}

// dropsOrder reports whether OpenTofu broke a cycle between providers. It picks the edge by
// chance, and before it has turned those of create_before_destroy round. Its order is
// then no measure, and a failure does not hold back all that it should.
func dropsOrder(trace string) bool { return strings.Contains(trace, "skipping inter-provider edge") }

// carriesOut reports whether the graph has the vertices for a change.
func (g graph) carriesOut(r resourceChange) bool {
	var has []string
	for vertex := range g {
		switch rest, ok := strings.CutPrefix(vertex, r.Address); {
		case !ok:
		case rest == "":
			has = append(has, "create", "update", "read")
		case r.Deposed != "" && !strings.Contains(rest, r.Deposed):
		case strings.HasPrefix(rest, " (destroy"):
			has = append(has, "delete")
		case strings.HasPrefix(rest, " (forget"):
			has = append(has, "forget")
		}
	}
	return !slices.ContainsFunc(r.Change.Actions, func(action string) bool { return !slices.Contains(has, action) })
}

// keepMarks returns a function that mends a lapse after a step: OpenTofu forgets what
// is sensitive in an object that it failed to delete, and shows it in the next plan.
func (p *player) keepMarks() (mend func(simcloud.Ledger)) {
	const marks = "sensitive_attributes"
	_, before := p.rawState()
	return func(ledger simcloud.Ledger) {
		state, after := p.rawState()
		mended := false
		for _, c := range ledger {
			if c.Op == simcloud.Delete && c.Error != "" && before[c.ID] != nil && after[c.ID] != nil {
				after[c.ID][marks], mended = before[c.ID][marks], true
			}
		}
		if mended {
			p.project.Write(stateName, p.encode(state))
		}
	}
}

// hideMore mends a lapse in Flotilla's favour. When OpenTofu replaces an object, its plan
// hides an ignored argument only if the old object's was sensitive, and so may show a secret.
// Where Flotilla hides all that OpenTofu does, the fact becomes OpenTofu's.
func (p *player) hideMore(facts []string, want Entry) {
	theirs := map[string]string{}
	for _, fact := range want.Facts {
		if m := replacing.FindStringSubmatch(fact); m != nil && p.ignoring[m[2]] {
			theirs[m[1]] = m[3]
		}
	}
	for i, fact := range facts {
		m := replacing.FindStringSubmatch(fact)
		if m == nil || theirs[m[1]] == "" {
			continue
		}
		shown := func(path string) bool {
			return !slices.ContainsFunc(strings.Split(m[3], ","), func(ours string) bool { return strings.HasPrefix(path, ours) })
		}
		if !slices.ContainsFunc(strings.Split(theirs[m[1]], ","), shown) {
			facts[i] = m[1] + " sensitive=" + theirs[m[1]]
		}
	}
}

// rawState decodes the state file, if there is one, and indexes its managed objects by id.
func (p *player) rawState() (state map[string]any, objects map[string]map[string]any) {
	data, err := os.ReadFile(p.project.Path(stateName))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil, nil
	}
	p.check(err)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	p.check(decoder.Decode(&state))
	objects = map[string]map[string]any{}
	for _, r := range state["resources"].([]any) {
		for _, i := range r.(map[string]any)["instances"].([]any) {
			object := i.(map[string]any)
			if id, ok := object["attributes"].(map[string]any)["id"].(string); ok && r.(map[string]any)["mode"] == "managed" {
				objects[id] = object
			}
		}
	}
	return state, objects
}
