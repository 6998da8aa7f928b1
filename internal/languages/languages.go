// Package languages is where the core and the languages meet: it lists the
// programs for coordinators and the executors for workers.
package languages

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	pulumiexecutor "github.com/flotilla-iac/flotilla/internal/pulumi/executor"
	pulumiprogram "github.com/flotilla-iac/flotilla/internal/pulumi/program"
	"github.com/flotilla-iac/flotilla/internal/pulumi/task"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor"
	"github.com/flotilla-iac/flotilla/internal/terraform/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/program"
	"github.com/flotilla-iac/flotilla/internal/terraform/step"
)

// Programs returns each language's program.
func Programs() map[string]engine.Program {
	return map[string]engine.Program{job.Language: program.Run, task.Language: pulumiprogram.Program}
}

// Executors returns the executors of all languages.
func Executors() engine.Executors {
	executors := pulumiexecutor.Executors()
	executors[step.Kind] = executor.New
	return executors
}
