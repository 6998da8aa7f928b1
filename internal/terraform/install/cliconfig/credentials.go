package cliconfig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	svchost "github.com/hashicorp/terraform-svchost"
)

// Host gives the one spelling of a host's name.
func Host(name string) (string, error) {
	host, err := svchost.ForComparison(svchost.ForDisplay(name))
	if err != nil {
		return "", fmt.Errorf("invalid host name %q: %w", name, err)
	}
	return host.String(), nil
}

// Token returns the bearer token for a host, or "" if it has none. A TF_TOKEN_
// variable comes first, then a credentials block, then the credentials helper.
func (c *Config) Token(ctx context.Context, name string) (string, error) {
	host, err := Host(name)
	if err != nil {
		return "", err
	}
	if variable := c.TokenVariable(host); variable != "" {
		return c.env.Get(variable), nil
	}
	if token, ok := c.tokens[host]; ok || c.helperProgram() == "" {
		return token, nil
	}
	out, err := c.runHelper(ctx, "get", host, nil)
	if err != nil {
		return "", err
	}
	var answer credentials
	if json.Unmarshal(out, &answer) != nil {
		return "", fmt.Errorf("the credentials helper %q did not answer with a JSON object", c.helper[0])
	}
	return answer.Token, nil
}

// credentials is one host's, in the credentials file and to a helper.
type credentials struct {
	Token string `json:"token"`
}

// TokenVariable names the TF_TOKEN_ variable that is set for a host, if there is one.
func (c *Config) TokenVariable(host string) string {
	for _, entry := range slices.Backward(c.env) {
		variable, _, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(variable, "TF_TOKEN_"); ok {
			if got, _ := Host(strings.NewReplacer("__", "-", "_", ".").Replace(name)); got == host {
				return variable
			}
		}
	}
	return ""
}

// helperProgram is "" also for a helper that is named and not installed. As under OpenTofu,
// a configuration that a team shares then still serves for what needs no token.
func (c *Config) helperProgram() string {
	if c.helper == nil {
		return ""
	}
	return c.findHelper("terraform-credentials-" + c.helper[0])
}

func (c *Config) runHelper(ctx context.Context, verb, host string, input []byte) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.helperProgram(), slices.Concat(c.helper[1:], []string{verb, host})...)
	cmd.Env = c.env
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the credentials helper %q failed for %s: %w: %s", c.helper[0], host, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

func (c *Config) findHelper(name string) string {
	for _, base := range append(c.userDir(), under(c.env.Get("XDG_DATA_HOME"), "opentofu")...) {
		for _, dir := range under(base, "plugins", "plugins/"+runtime.GOOS+"_"+runtime.GOARCH) {
			entries, _ := os.ReadDir(dir)
			for _, e := range entries {
				if unversioned, _, _ := strings.Cut(strings.TrimSuffix(e.Name(), ".exe"), "_v"); unversioned == name {
					return filepath.Join(dir, e.Name())
				}
			}
		}
	}
	return ""
}
