// Command flotilla plans and applies Terraform configurations and Pulumi
// programs, by itself or on a fleet.
package main

import (
	"os"

	"github.com/flotilla-iac/flotilla/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[0], os.Args[1:])) }
