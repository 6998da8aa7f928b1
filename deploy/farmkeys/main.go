// Command farmkeys prepares the security of a fleet.
//
//	farmkeys generate [-dir DIR] [-client NAME]... [-worker NAME]... [-host NAME]...
//	farmkeys grant [-dir DIR] ENDPOINT...
//
// generate makes the certificates, passwords, NATS users, state key and access
// file that DIR lacks. grant gives etcd its users and roles, and turns authentication on.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
)

const usage = `usage:
  farmkeys generate [-dir DIR] [-client NAME]... [-worker NAME]... [-host NAME]...
  farmkeys grant [-dir DIR] ENDPOINT [more endpoints]`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "farmkeys:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	var o credentials.Options
	flags := flag.NewFlagSet("farmkeys "+args[0], flag.ExitOnError)
	dir := flags.String("dir", "deploy/secrets", "the `folder` of the fleet's keys")
	if args[0] == "generate" {
		flags.Func("client", "the `name` of a user of the CLI", appendTo(&o.Clients))
		flags.Func("worker", "the `name` of a further login for workers", appendTo(&o.Workers))
		flags.Func("host", "a `name` or address by which NATS or etcd is reached", appendTo(&o.Hosts))
	}
	_ = flags.Parse(args[1:])
	switch {
	case args[0] == "generate" && flags.NArg() == 0:
		return generate(credentials.Dir(*dir), o)
	case args[0] == "grant" && flags.NArg() > 0:
		return grant(credentials.Dir(*dir), flags.Args())
	default:
		return errors.New(usage)
	}
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

func grant(dir credentials.Dir, endpoints []string) error {
	config, err := dir.TLS(credentials.Root)
	if err != nil {
		return err
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: config, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer etcd.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return credentials.GrantRoles(ctx, etcd)
}
