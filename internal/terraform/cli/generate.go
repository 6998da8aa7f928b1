package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/generated"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// generateConfig writes the blocks that the import blocks lack into a new file, if one is
// named, and adds them to the input of a plan.
func (s *stack) generateConfig(ctx context.Context, in *job.Input, name string) error {
	if name == "" {
		return nil
	}
	if in.Mode != plan.Normal {
		return command.Errorf("Unsupported plan mode", "Nothing is imported by this plan, so -generate-config-out has nothing to write.")
	}
	if _, err := os.Lstat(s.Path(name)); err == nil {
		return command.Errorf("Target generated file already exists", "Flotilla writes generated configuration only into a new file, and %s exists.", name)
	}
	request := *in
	request.Operation = job.Generate
	request.Targets = nil
	request.Excludes = nil
	var stubs strings.Builder
	for _, i := range s.config.Module.Imports {
		// The others have no one block that would do, and the plan says that they lack theirs.
		to, diags := i.Instance(nil)
		single := !diags.HasErrors() && i.ForEach == nil && to.Module.IsRoot() && to.Key == addrs.NoKey
		if single && s.config.Resource(i.Resource) == nil {
			stubs.WriteString(generated.Stub(i))
			request.Targets = append(request.Targets, to.String())
		}
	}
	if request.Targets == nil {
		return nil
	}
	source := strings.TrimSuffix(filepath.Base(name), ".tf") + ".tf"
	request.Bundle = in.Bundle.With(config.File{Name: source, Data: []byte(stubs.String())})
	answer, err := s.answer(ctx, &request)
	if err != nil || answer.Generated == "" {
		return err
	}
	text := []byte(generated.Header + answer.Generated)
	if err := atomicfile.Write(s.Path(name), text, 0o644); err != nil {
		return command.Errorf("Failed to write generated configuration", "%v", err)
	}
	s.UI.Warnf("The generated configuration needs a review", "It was written to %s. Read it before you apply.", name)
	in.Bundle = in.Bundle.With(config.File{Name: source, Data: text})
	return nil
}
