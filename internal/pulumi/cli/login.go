package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy/dial"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

func loginCommands() []command.Command {
	return []command.Command{
		{Name: "login", Args: "[URL]", MaxArgs: 1, Summary: "Keep stacks in a bucket or a folder, as Pulumi does", Setup: setupLogin,
			Help: "URL starts with file://, s3://, gs:// or azblob://. The login is shared with Pulumi's CLI."},
		{Name: "logout", Args: "[URL]", MaxArgs: 1, Summary: "Forget a login", Setup: setupLogout},
		{Name: "whoami", Summary: "Name the user and the backend", Setup: setupWhoami},
		{Name: "org", Aliases: []string{"org get-default"}, Summary: "Name the default organization", Setup: setupOrganization},
		{Name: "org set-default", Refusal: "It needs Pulumi Cloud: a bucket or a folder has no organizations. " +
			"For the stacks that Flotilla stores, set PULUMI_DEFAULT_ORGANIZATION."},
	}
}

// IsLogin reports whether a command line logs in to or out of a backend, which needs no project.
func IsLogin(args []string) bool {
	return len(args) > 1 && (args[0] == "login" || args[0] == "logout") && slices.ContainsFunc(args[1:], dial.Supports)
}

// onLogin is for commands that need no stack, and no project.
func onLogin(flags *command.Flags, do action) command.Action {
	acceptPulumiFlags(flags)
	return func(ctx context.Context, env *command.Env, args []string) error {
		f, err := openProject(env)
		if err != nil {
			return err
		}
		return do(ctx, f, args)
	}
}

// declareURL declares the flags that name a backend. The function gives the one that is meant, or "".
func declareURL(flags *command.Flags) func(f *folder, args []string) string {
	given := flags.String("cloud-url", "", "")
	local := flags.Bool("local", false, "Mean file://~, a backend in your home folder.")
	flags.Alias("c", "cloud-url")
	flags.Alias("l", "local")
	return func(f *folder, args []string) string {
		if *local {
			return "file://~"
		}
		return cmp.Or(strings.Join(args, ""), *given, f.traces().Backend())
	}
}

func setupLogin(flags *command.Flags) command.Action {
	meant := declareURL(flags)
	for _, name := range []string{"default-org", "insecure", "interactive", "oidc-token", "oidc-org", "oidc-team", "oidc-user", "oidc-expiration", "credential-helper"} {
		flags.Refuse(name, "It needs Pulumi Cloud.")
	}
	return onLogin(flags, func(ctx context.Context, f *folder, args []string) error {
		address := cmp.Or(meant(f, args), project.CloudURL)
		if !dial.Supports(address) {
			return command.Errorf("Flotilla logs in only to file://, s3://, gs:// and azblob://", "%s", unusableBackend(address, "STACK"))
		}
		opened, err := f.dial(ctx, address)
		if err != nil {
			return err
		}
		// Those who may only read a backend can log in to it too.
		if err := opened.Describe(ctx); err != nil && !errors.Is(err, backend.ErrDenied) {
			return err
		}
		if err := f.traces().Login(address); err != nil {
			return err
		}
		host, _ := os.Hostname() // it is only shown
		f.env.UI.Printf("Logged in to %s as %s (%s)\n", host, userName(), address)
		if other := f.traces().Backend(); other != address {
			f.env.UI.Warnf("Another backend counts here", "PULUMI_BACKEND_URL or the project names %s, and goes before the login.", shownURL(other))
		}
		return nil
	})
}

func setupLogout(flags *command.Flags) command.Action {
	meant := declareURL(flags)
	all := flags.Bool("all", false, "Forget every login.")
	return onLogin(flags, func(_ context.Context, f *folder, args []string) error {
		address := meant(f, args)
		shown := shownURL(address)
		switch {
		case *all:
			address = ""
			shown = "everything"
		case address == "":
			return errors.New("you are not logged in")
		}
		if err := f.traces().Logout(address); err != nil {
			return err
		}
		f.env.UI.Printf("Logged out of %s\n", shown)
		return nil
	})
}

func userName() string {
	account, err := user.Current()
	if err != nil {
		return "unknown"
	}
	return account.Username
}

func setupWhoami(flags *command.Flags) command.Action {
	asJSON := flags.Bool("json", false, "Write JSON.")
	verbose := flags.Bool("verbose", false, "Also name the backend.")
	flags.Alias("j", "json")
	flags.Alias("v", "verbose")
	return onLogin(flags, func(_ context.Context, f *folder, _ []string) error {
		address := f.traces().Backend()
		if address != "" && !f.hasBackend() {
			return errUnusable(address)
		}
		switch {
		case *asJSON:
			return f.env.UI.JSON(map[string]string{"user": userName(), "url": address})
		case *verbose:
			f.env.UI.Printf("User: %s\nOrganizations: \nBackend URL: %s\n", userName(), cmp.Or(address, "none; Flotilla stores the stacks"))
		default:
			f.env.UI.Printf("%s\n", userName())
		}
		return nil
	})
}

func setupOrganization(flags *command.Flags) command.Action {
	return onLogin(flags, func(_ context.Context, f *folder, _ []string) error {
		if f.hasBackend() {
			return errors.New("backends of this type do not support organizations")
		}
		f.env.UI.Printf("%s\n", cmp.Or(f.traces().DefaultOrganization(), record.DefaultOrganization))
		return nil
	})
}
