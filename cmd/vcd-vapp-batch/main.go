// Command vcd-vapp-batch is a batch adapter for vcd_vapp_vm: it adds all the VMs
// on its standard input to their vApp in one call to VMware Cloud Director.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/flotilla-iac/flotilla/cmd/vcd-vapp-batch/internal/vcd"
)

const usage = `vcd-vapp-batch takes no arguments, and is run by Flotilla. Name it in flotilla.hcl:

  batch "vapp" {
    types   = ["vcd_vapp_vm"]
    key     = self.vapp_name
    command = ["vcd-vapp-batch"]
  }
`

func main() {
	if len(os.Args) > 1 {
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	}
	adapter := vcd.Adapter{Getenv: os.Getenv, Log: os.Stderr}
	// When it is told to end, it stops waiting and answers for the VMs that it knows of.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := adapter.Run(ctx, os.Stdin, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "vcd-vapp-batch:", err)
		os.Exit(1)
	}
}
