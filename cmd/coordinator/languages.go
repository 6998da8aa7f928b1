package main

import (
	"maps"

	"github.com/flotilla-iac/flotilla/internal/coordinator/edit"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	pulumi "github.com/flotilla-iac/flotilla/internal/pulumi/program"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	terraform "github.com/flotilla-iac/flotilla/internal/terraform/program"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/estate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// programs are the languages that a coordinator runs.
func programs() map[string]engine.Program {
	return map[string]engine.Program{job.Language: terraform.Run, job.EstateLanguage: estate.Run, task.Language: pulumi.Program, edit.Language: edit.Program}
}

// outputs picks the records of a stack that give its outputs, in either language.
func outputs(records map[string][]byte) map[string][]byte {
	picked := maps.Clone(records)
	maps.DeleteFunc(picked, func(key string, _ []byte) bool {
		return key != tfstate.MetaKey && !tfstate.IsOutputKey(key) && !record.IsOutputKey(key)
	})
	return picked
}
