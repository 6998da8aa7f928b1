package task

import (
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// Compare plans by the inputs alone, for a resource whose provider has no opinion.
func Compare(olds, news value.Map) *Plan {
	plan := &Plan{Op: OpSame, Detailed: map[string]PropertyDiff{}}
	for _, c := range value.Changes(olds, news) {
		kind := "update"
		if c.Old == nil {
			kind = "add"
		} else if c.New == nil {
			kind = "delete"
		}
		plan.Op = OpUpdate
		plan.Changed = append(plan.Changed, c.Path.String())
		plan.Detailed[c.Path.String()] = PropertyDiff{Kind: kind, Input: true}
	}
	return plan
}

// Diff returns the differences that the plan has found.
func (p *Plan) Diff() Diff {
	changed := p.Changed
	// A failure to start is no property, and is named only where it forces a replacement.
	if !slices.Contains(p.Replaces, failedInit) {
		changed = slices.DeleteFunc(slices.Clone(changed), func(path string) bool { return path == failedInit })
	}
	return Diff{Changed: changed, Replaces: p.Replaces, Detailed: p.Detailed}
}

// ReplaceOn makes the plan a replacement if one of the paths covers a change.
func (p *Plan) ReplaceOn(paths []string) {
	for _, text := range p.Changed {
		if path, err := value.ParsePath(text); err == nil && path.Covered(paths) {
			p.Op, p.Replaces = OpReplace, append(p.Replaces, text)
			if d, detailed := p.Detailed[text]; detailed {
				d.Kind = strings.TrimSuffix(d.Kind, "-replace") + "-replace"
				p.Detailed[text] = d
			}
		}
	}
}

// failedInit is the path by which replaceOnChanges names a resource's failure to start.
const failedInit = "#initerror"

// Finish adds to a provider's verdict what the options and the old record demand.
func (p *Plan) Finish(job *PlanJob) {
	if len(job.Old.InitErrors) > 0 {
		p.Changed = append(p.Changed, failedInit)
		if p.Op == OpSame {
			p.Op, p.Reason = OpUpdate, "it failed to start last time"
		}
	}
	p.ReplaceOn(job.New.ReplaceOnChanges)
	if job.Old.Missing {
		p.Op, p.Reason = OpReplace, "an earlier run deleted it for replacement"
	}
}
