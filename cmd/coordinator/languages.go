package main

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	pulumi "github.com/flotilla-iac/flotilla/internal/pulumi/program"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	terraform "github.com/flotilla-iac/flotilla/internal/terraform/program"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/estate"
)

// programs are the languages that a coordinator runs.
func programs() map[string]engine.Program {
	return map[string]engine.Program{job.Language: terraform.Run, job.EstateLanguage: estate.Run, task.Language: pulumi.Program}
}
