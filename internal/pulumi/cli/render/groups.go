package render

import (
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
)

var pageActions = map[task.Op]content.Action{
	task.OpDrift: content.Drift, task.OpVanish: content.Drift, task.OpImport: content.Other, task.OpCreate: content.Create,
	task.OpUpdate: content.Update, task.OpReplace: content.Replace, task.OpDelete: content.Delete, task.OpDiscard: content.Forget,
}

// Groups words a preview for the web page. Steps are alike if they do the same to the
// same properties of the same type.
func Groups(r *task.Report) *content.Plan {
	n := r.Counts
	plan := &content.Plan{Counts: content.Counts{
		Import: n[task.OpImport], Add: n[task.OpCreate] + n[task.OpReplace], Change: n[task.OpUpdate],
		Destroy: n[task.OpDelete] + n[task.OpReplace], Forget: n[task.OpDiscard],
	}}
	byShape := map[string]int{}
	for _, step := range r.Steps {
		action, shown := pageActions[step.Op]
		if !shown {
			continue
		}
		p := &page{}
		p.step(step)
		lines := strings.Split(strings.Trim(p.String(), "\n"), "\n")
		changes := lines[len(lines)-len(step.Changes):]
		member := content.Member{Address: step.URN}
		i, seen := byShape[shapeOf(step)]
		if seen {
			member.Differs = differences(plan.Groups[i].Lines, changes)
		} else {
			i = len(plan.Groups)
			byShape[shapeOf(step)] = i
			_, title, _ := strings.Cut(strings.TrimSpace(lines[0]), " ")
			plan.Groups = append(plan.Groups, content.Group{Action: action, Title: title, Lines: lines[1:]})
		}
		plan.Groups[i].Members = append(plan.Groups[i].Members, member)
	}
	if len(r.Outputs) > 0 {
		plan.Groups = append(plan.Groups, content.Group{Action: content.Outputs, Title: "Changes to outputs", Lines: outputNames(r.Outputs), Members: []content.Member{{}}})
	}
	return plan
}

func shapeOf(step task.Step) string {
	shape := []string{string(step.Op), urn.Type(step.URN), step.Note}
	for _, c := range step.Changes {
		shape = append(shape, c.Path)
	}
	return strings.Join(shape, "\x00")
}

// differences gives those of a step's changes that are not the last lines of the first step's text.
func differences(first, changes []string) string {
	var differing []string
	for i, line := range changes {
		if line != first[len(first)-len(changes)+i] {
			differing = append(differing, line)
		}
	}
	return strings.Join(differing, "\n")
}

// outputNames leaves out the values. After --show-secrets a report has secrets among them, unmarked.
func outputNames(outputs []task.Change) (lines []string) {
	for _, c := range outputs {
		sign := "~"
		if c.Old == "" {
			sign = "+"
		} else if c.New == "" {
			sign = "-"
		}
		lines = append(lines, "  "+sign+" "+c.Path)
	}
	return lines
}
