package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// WithPulumi lets the Pulumi CLI run the project too, as the stack dev on a file
// backend of its own.
func (p *Project) WithPulumi() {
	p.t.Helper()
	p.Env = append(p.Env, PulumiEnv(p.t)...)
	p.Env = append(p.Env, "PULUMI_BACKEND_URL=file://"+p.t.TempDir())
	p.Pulumi("stack", "init", "dev").OK()
}

// PulumiEnv gives the variables that the Pulumi CLI needs, but for its backend.
func PulumiEnv(t testing.TB) []string {
	t.Helper()
	path := []string{Tool(t, "pulumi/bin"), filepath.Dir(Binary(t, PulumiGoHost)), filepath.Dir(Binary(t, ScriptedPulumi)), os.Getenv("PATH")}
	// Nothing listens at the proxy, so the CLI cannot call home whatever it is asked.
	nowhere := "http://" + FreeAddr(t)
	return []string{"PATH=" + strings.Join(path, string(os.PathListSeparator)), "HTTPS_PROXY=" + nowhere, "HTTP_PROXY=" + nowhere}
}

// Pulumi runs the Pulumi CLI to its end.
func (p *Project) Pulumi(args ...string) Result {
	p.t.Helper()
	return p.Exec(Tool(p.t, "pulumi/bin/pulumi"), append(args, "--non-interactive")...)
}
