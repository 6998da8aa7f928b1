package launch

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

//go:embed preload.js
var preload []byte

// node returns the start of a command that runs Node with a runtime's options,
// and the @pulumi/pulumi that code in a folder would load.
func (l *Launcher) node(ctx context.Context, dir string, options value.Map) (argv []string, sdk string, err error) {
	node := l.onPath("node")
	if node == "" {
		return nil, "", fmt.Errorf("node is not on PATH; %s needs Node.js", dir)
	}
	if sdk, err = l.nodeSDK(ctx, dir); err != nil {
		return nil, "", err
	}
	script, err := l.temporary("preload.js")
	if err == nil {
		err = os.WriteFile(script, preload, 0o600)
	}
	// The SDK takes the long form of -r for a loader of the user's, and then leaves ES modules alone.
	return append([]string{node, "-r", script}, strings.Fields(value.Text(options, "nodeargs"))...), sdk, err
}

func (l *Launcher) nodeSDK(ctx context.Context, dir string) (string, error) {
	start, _ := filepath.EvalSymlinks(dir)
	for at := start; at != filepath.Dir(at); at = filepath.Dir(at) {
		if sdk := filepath.Join(at, "node_modules", "@pulumi", "pulumi"); exists(sdk) {
			return sdk, nil
		}
	}
	// Node knows further ways, at the price of starting it.
	found, err := l.output(ctx, dir, "node", "-p", `require.resolve("@pulumi/pulumi")`)
	if err != nil {
		return "", fmt.Errorf("@pulumi/pulumi is not installed for %s; run `npm install` there", dir)
	}
	return filepath.Dir(found), nil
}

// nodePlugin returns the command for a plugin that is Node source.
func (l *Launcher) nodePlugin(ctx context.Context, dir string, options value.Map) ([]string, error) {
	argv, sdk, err := l.node(ctx, dir, options)
	if runner := filepath.Join(sdk, "cmd", "run-plugin"); exists(runner) {
		argv = append(argv, runner)
	}
	return append(argv, dir), err
}
