package harness

import (
	"os"
	"path/filepath"
	"strings"
)

// WithPulumi lets the Pulumi CLI run the project too, as the stack dev on a file
// backend of its own.
func (p *Project) WithPulumi() {
	t := p.t
	t.Helper()
	path := []string{Tool(t, "pulumi/bin"), filepath.Dir(Binary(t, PulumiGoHost)), filepath.Dir(Binary(t, ScriptedPulumi)), os.Getenv("PATH")}
	// Nothing listens at the proxy, so the CLI cannot call home whatever it is asked.
	nowhere := "http://" + FreeAddr(t)
	p.Env = append(p.Env, "PATH="+strings.Join(path, string(os.PathListSeparator)), "PULUMI_BACKEND_URL=file://"+t.TempDir(),
		"HTTPS_PROXY="+nowhere, "HTTP_PROXY="+nowhere)
	p.Pulumi("stack", "init", "dev").OK()
}

// Pulumi runs the Pulumi CLI to its end.
func (p *Project) Pulumi(args ...string) Result {
	p.t.Helper()
	return p.Exec(Tool(p.t, "pulumi/bin/pulumi"), append(args, "--non-interactive")...)
}
