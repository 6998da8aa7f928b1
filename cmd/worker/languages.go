package main

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	pulumi "github.com/flotilla-iac/flotilla/internal/pulumi/executor"
	terraform "github.com/flotilla-iac/flotilla/internal/terraform/executor"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

// executors open the seats of both languages.
func executors() engine.Executors {
	all := pulumi.Executors()
	all[step.Kind] = terraform.New
	return all
}
