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

// Token returns the bearer token for a host, or "" if it has none. A TF_TOKEN_
// variable comes first, then a credentials block, then the credentials helper.
func (c *Config) Token(ctx context.Context, host string) (string, error) {
	want, err := svchost.ForComparison(svchost.ForDisplay(host))
	if err != nil {
		return "", fmt.Errorf("invalid host name %q: %w", host, err)
	}
	for _, entry := range slices.Backward(c.env) {
		key, token, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, "TF_TOKEN_"); ok {
			name = strings.NewReplacer("__", "-", "_", ".").Replace(name)
			if got, err := svchost.ForComparison(svchost.ForDisplay(name)); err == nil && got == want {
				return token, nil
			}
		}
	}
	if token, ok := c.tokens[want.String()]; ok || c.helper == nil {
		return token, nil
	}
	return c.askHelper(ctx, want.String())
}

func (c *Config) askHelper(ctx context.Context, host string) (string, error) {
	name := "terraform-credentials-" + c.helper[0]
	program := c.findHelper(name)
	if program == "" {
		return "", fmt.Errorf("the credentials helper %s is not in the user's plugins folder", name)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, slices.Concat(c.helper[1:], []string{"get", host})...)
	cmd.Env, cmd.Stderr = c.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s failed for %s: %w: %s", name, host, err, bytes.TrimSpace(stderr.Bytes()))
	}
	var answer struct {
		Token string `json:"token"`
	}
	if json.Unmarshal(out, &answer) != nil {
		return "", fmt.Errorf("%s did not answer with a JSON object", name)
	}
	return answer.Token, nil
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
