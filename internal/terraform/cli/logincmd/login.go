// Package logincmd holds the commands that keep a host's token: login and logout.
package logincmd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"
	"github.com/pkg/browser"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registry"
)

// Commands are login and logout.
var Commands = []command.Command{{
	Name: "login", Args: "HOST", MinArgs: 1, MaxArgs: 1,
	Summary: "Get and keep a token for a registry or a remote backend",
	Help:    "The token goes to the credentials helper, or else into credentials.tfrc.json in ~/.terraform.d, where OpenTofu finds it too.",
	Setup: func(flags *command.Flags) command.Action {
		input := flags.Bool("input", true, "")
		return withHost(func(ctx context.Context, h *host) error {
			if !*input {
				return command.Errorf("Login is an interactive command", "Without input, give the token in a credentials block or a TF_TOKEN_ variable.")
			}
			return h.login(ctx)
		})
	},
}, {
	Name: "logout", Args: "HOST", MinArgs: 1, MaxArgs: 1,
	Summary: "Remove the token that login kept",
	Help:    "The token itself stays valid until it is revoked on the host.",
	Setup:   func(*command.Flags) command.Action { return withHost(logout) },
}}

// host is the one that the user named.
type host struct {
	*command.Env
	name   string
	config *cliconfig.Config
	store  cliconfig.TokenStore
}

func withHost(work func(context.Context, *host) error) command.Action {
	return func(ctx context.Context, env *command.Env, args []string) error {
		name, err := cliconfig.Host(args[0])
		if err != nil {
			return command.Errorf("Invalid hostname", "%v. Give a name such as example.com, with no scheme or path.", err)
		}
		config, diags := cliconfig.Load(env.Dir, env.Environ)
		if err := env.Check(diags); err != nil {
			return err
		}
		store, err := config.TokenStore(name)
		if err != nil {
			return command.Errorf("Cannot change the credentials for "+name, "%v.", err)
		}
		return work(ctx, &host{Env: env, name: name, config: config, store: store})
	}
}

func (h *host) login(ctx context.Context) error {
	obtain, err := h.method(ctx)
	if err != nil {
		return err
	}
	kept := "given to " + h.store.String()
	if h.store.File != "" {
		kept = "stored in plain text in " + h.store.File
	}
	yes, err := h.UI.Confirm(ctx, "Do you want to proceed?",
		"Flotilla will request an API token for "+h.name+" using your browser.\nThe token will be "+kept+".\nOnly 'yes' will be accepted to confirm.")
	if err != nil || !yes {
		return command.Errorf("Login cancelled", "No token was requested.")
	}
	token, err := obtain()
	if err != nil {
		return command.Errorf("Failed to log in to "+h.name, "%v", err)
	}
	if err := h.store.Save(ctx, token); err != nil {
		return command.Errorf("Failed to save the API token", "%v.", err)
	}
	h.UI.Printf("\nSuccess! Flotilla has obtained and saved an API token for %s.\n", h.name)
	if h.store.Unread() {
		h.UI.Warnf("The token is not in use", "While TF_CLI_CONFIG_FILE is set, %s is not read.", h.store)
	}
	h.warnOfVariable()
	return nil
}

func (h *host) warnOfVariable() {
	if variable := h.config.TokenVariable(h.name); variable != "" {
		h.UI.Warnf("A variable gives the token", "While %s is set, commands use its token for %s.", variable, h.name)
	}
}

// method finds out how the host hands out tokens.
func (h *host) method(ctx context.Context) (obtain func() (string, error), err error) {
	client := registry.New(h.config, nil)
	// The token that is to be replaced may have expired, and would then be refused.
	client.Anonymous(h.name)
	service, err := client.LoginService(ctx, h.name)
	if err != nil {
		return nil, command.Errorf("Service discovery failed for "+h.name, "%v.", err)
	}
	if service != nil && (len(service.Grants) == 0 || slices.Contains(service.Grants, "authz_code")) {
		return func() (string, error) { return h.authorize(ctx, service) }, nil
	}
	if api, err := client.Service(ctx, h.name, "tfe.v2"); err == nil {
		return func() (string, error) { return h.askForToken(ctx, api) }, nil
	}
	return nil, command.Errorf("Host does not support login",
		"%s offers neither the service login.v1 with the grant authz_code, nor tfe.v2. Give its token in a credentials block or a TF_TOKEN_ variable.", h.name)
}

// askForToken is for a remote backend, whose tokens are made on a page and pasted.
func (h *host) askForToken(ctx context.Context, api *url.URL) (string, error) {
	site := &url.URL{Scheme: api.Scheme, Host: api.Host}
	h.browse(site.String() + "/app/settings/tokens?source=terraform-login")
	token, err := h.UI.Ask(ctx, terminal.Question{Title: "Token for " + h.name + ":", Detail: "Make a token on that page, and paste it here.", Secret: true})
	if err != nil {
		return "", err
	}
	token = strings.TrimSpace(token)
	if token == "" {
		// The library would take one from the environment.
		return "", errors.New("no token was given")
	}
	client, err := tfe.NewClient(&tfe.Config{Address: site.String(), BasePath: api.Path, Token: token})
	if err != nil {
		return "", err
	}
	user, err := client.Users.ReadCurrent(ctx)
	if err != nil {
		return "", fmt.Errorf("the host does not accept the token: %w", err)
	}
	h.UI.Printf("Retrieved token for user %s\n", user.Username)
	return token, nil
}

// browse shows a link, and opens it if there is a browser. That is not waited for, since it may last.
func (h *host) browse(link string) {
	h.UI.Printf("If a browser window does not open, open this address:\n    %s\n\n", link)
	go func() {
		if program := h.Getenv("BROWSER"); program != "" {
			_ = exec.Command(program, link).Run()
			return
		}
		browser.Stdout = nil
		browser.Stderr = nil
		_ = browser.OpenURL(link)
	}()
}

func logout(ctx context.Context, h *host) error {
	found, err := h.store.Forget(ctx)
	switch {
	case err != nil:
		return command.Errorf("Failed to remove the API token", "%v.", err)
	case found:
		h.UI.Printf("Success! Flotilla has removed the stored API token for %s.\n", h.name)
	default:
		h.UI.Printf("No credentials for %s are stored.\n", h.name)
	}
	h.warnOfVariable()
	return nil
}
