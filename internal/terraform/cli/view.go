package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/localstate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// view shows a plan or an apply, to a person or as JSON.
type view struct {
	env     *command.Env
	options *options
	// stream is nil unless -json or -json-into was given.
	stream *jsonstream.Stream
	// workspace is named in the question, unless it is the default.
	workspace string
	// hidePlan is for "refresh".
	hidePlan bool

	// encoded is the plan, if keep is set. The other fields below describe it.
	keep      bool
	encoded   []byte
	mode      plan.Mode
	noOutputs bool
	// err says that the plan could not be shown, and so cannot be approved.
	err error
}

func newView(env *command.Env, o *options) *view {
	v := &view{env: env, options: o, workspace: localstate.DefaultWorkspace}
	if o.json {
		jsonstream.Start(env.UI, env.Version)
	}
	v.stream = jsonstream.Of(env.UI)
	return v
}

func renderOptions(env *command.Env, o *options) render.Options {
	return render.Options{Style: env.UI.Style(), Width: env.UI.Width(), ShowSensitive: o.showSensitive, StandsInFor: env.StandsInFor()}
}

func (v *view) observe() command.View {
	observer := command.View{Message: v.message, Approve: v.approve}
	switch {
	case v.options.json || v.options.concise && v.stream != nil:
		observer.Progress = v.stream.Progress
	case v.options.concise:
		observer.Progress = func([]engine.Progress) {}
	}
	return observer
}

func (v *view) message(data []byte) {
	message, err := job.DecodeMessage(data)
	if err == nil && message.Plan != nil {
		err = v.showPlan(message.Plan)
	}
	v.env.UI.Diagnostics(message.Warnings)
	v.err = errors.Join(v.err, err)
}

func (v *view) showPlan(encoded []byte) error {
	p, err := plan.Decode(encoded)
	if err != nil {
		return err
	}
	v.mode, v.noOutputs = p.Mode, len(p.Outputs) == 0
	if v.keep {
		v.encoded = encoded
	}
	if v.hidePlan || p.Errored && !p.HasChanges() {
		return nil
	}
	if v.stream != nil {
		v.stream.Plan(p)
	}
	if v.options.json {
		return nil
	}
	return render.Plan(v.env.UI.Out(), p, renderOptions(v.env, v.options))
}

func (v *view) approve(ctx context.Context) bool {
	if v.err != nil {
		v.env.UI.Diagnostics(diag.Errorf("Failed to show the plan", "%v", v.err))
		return false
	}
	title, detail := "Do you want to perform these actions", "Flotilla will perform the actions described above.\nOnly 'yes' will be accepted to approve."
	switch v.mode {
	case plan.Destroy:
		title = "Do you really want to destroy all resources"
		detail = "Flotilla will destroy all your managed infrastructure, as shown above.\nThere is no undo. Only 'yes' will be accepted to confirm."
	case plan.RefreshOnly:
		title = "Would you like to update the state to reflect these detected changes"
		detail = "Flotilla will write these changes to the state without modifying any real infrastructure.\nOnly 'yes' will be accepted to confirm."
	}
	if v.workspace != localstate.DefaultWorkspace {
		title += fmt.Sprintf(" in workspace %q", v.workspace)
	}
	v.env.UI.Printf("\n")
	yes, err := v.env.UI.Confirm(ctx, title+"?", detail)
	if errors.Is(err, terminal.ErrNoAnswer) {
		v.env.UI.Diagnostics(diag.Errorf("No approval was given", "Standard input ended before an answer. To go on without being asked, use -auto-approve."))
	}
	return yes
}

// applied says what an apply did. A "destroy" words it differently.
func (v *view) applied(operation string, n plan.Counts) {
	parts := []string{fmt.Sprintf("%d added, %d changed, %d destroyed", n.Add, n.Change, n.Destroy)}
	if n.Import > 0 {
		parts = append([]string{fmt.Sprintf("%d imported", n.Import)}, parts...)
	}
	if n.Forget > 0 {
		parts = append(parts, fmt.Sprintf("%d forgotten", n.Forget))
	}
	text := "Apply complete! Resources: " + strings.Join(parts, ", ") + "."
	if operation == destroyName {
		text = fmt.Sprintf("Destroy complete! Resources: %d destroyed.", n.Destroy)
	}
	if v.stream != nil {
		v.stream.Summary(operation, text, n)
	}
	if !v.options.json {
		v.env.UI.Printf("\n"+success(v.env, "%s")+"\n", text)
	}
}

func success(env *command.Env, text string) string {
	return env.UI.Style().Bold(env.UI.Style().Green(text))
}

// outputs shows the stack's outputs after an apply.
func (v *view) outputs(ctx context.Context, s *stack) error {
	state := new(tfstate.State)
	if !v.noOutputs {
		snapshot, err := s.client.State(ctx, s.name, 0)
		if err != nil {
			return err
		}
		records := map[string][]byte{}
		for key, record := range snapshot.Records {
			if tfstate.IsOutputKey(key) {
				records[key] = record
			}
		}
		if state, err = tfstate.FromRecords(records); err != nil {
			return err
		}
	}
	if v.stream != nil {
		v.stream.Outputs(state.Outputs)
	}
	if v.options.json || len(state.Outputs) == 0 {
		return nil
	}
	v.env.UI.Printf("\n" + success(v.env, "Outputs:") + "\n\n")
	return printOutputs(v.env, v.options, state.Outputs, false)
}
