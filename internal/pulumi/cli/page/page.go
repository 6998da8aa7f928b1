// Package page reads Pulumi's stacks and runs for the web page.
package page

import (
	"fmt"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/render"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Language returns Pulumi's part of the page.
func Language() content.Language {
	return content.Language{
		ResourceKeys: record.ResourcePrefixes(),
		Stack:        readStack,
		Readers:      map[string]content.Reader{task.Language: readReport},
	}
}

func readStack(records map[string][]byte) (*content.Stack, error) {
	for key := range records {
		if !strings.HasPrefix(key, task.Language+"/") {
			return nil, nil
		}
	}
	stored, err := record.Load(records)
	if err != nil {
		return nil, err
	}
	stack := &content.Stack{}
	for _, r := range stored.Resources {
		// Providers often make an id out of inputs.
		id := value.Redactor(r.Inputs, r.Outputs)(r.ID)
		stack.Resources = append(stack.Resources, content.Resource{Address: r.URN, Type: r.Type(), ID: id, Notes: notes(r)})
	}
	if stored.Root == nil {
		return stack, nil
	}
	for _, name := range value.Keys(stored.Root.Outputs) {
		v := stored.Root.Outputs[name]
		output := content.Output{Name: name, Value: value.Format(v), Sensitive: value.IsSecret(v)}
		if output.Sensitive {
			output.Value = content.Hidden
		}
		stack.Outputs = append(stack.Outputs, output)
	}
	return stack, nil
}

func notes(r *record.Resource) (notes []string) {
	note := func(holds bool, text string) {
		if holds {
			notes = append(notes, text)
		}
	}
	note(r.Protect, "protected")
	note(r.External, "read")
	note(r.Replaced != "", "replaced")
	note(r.Missing, "deleted")
	note(len(r.InitErrors) > 0, "failed to start")
	return notes
}

func readReport(run *content.Run, data []byte) error {
	report, err := task.Decode[task.Report](data)
	if err != nil {
		return fmt.Errorf("a report of the run cannot be read: %w", err)
	}
	if len(report.Events) > 0 || !report.Preview {
		return nil
	}
	run.Diags = append(run.Diags, report.Warnings...)
	run.Plans = append(run.Plans, sync.OnceValues(func() (*content.Plan, error) { return render.Groups(report), nil }))
	return nil
}
