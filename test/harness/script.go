package harness

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

type cloudKey struct{}

// RunScripts runs the testscript files in a folder, each with a simulated cloud
// of its own and with these commands beside the standard ones:
//
//	[!] flotilla ARGS...   [!] tofu ARGS...
//	exits CODE flotilla|tofu ARGS...
//	cloud ARGS...   see simcloud.Cloud.Command; what it prints is stdout
func RunScripts(t *testing.T, dir string) {
	programs := map[string]func() string{
		"flotilla": func() string { return Binary(t, Flotilla) },
		"tofu":     func() string { return Tofu(t) },
	}
	programs["flotilla"]()
	env := Environ(t)
	commands := map[string]func(*testscript.TestScript, bool, []string){
		"cloud": cloudCommand,
		"exits": func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) < 2 || programs[args[1]] == nil {
				ts.Fatalf("usage: exits CODE flotilla|tofu ARGS...")
			}
			if code := exitCode(ts, programs[args[1]](), args[2:]); strconv.Itoa(code) != args[0] {
				ts.Fatalf("exit %d, want %s", code, args[0])
			}
		},
	}
	for name, path := range programs {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			// Only 1 counts as failing, so that a panic passes for no refusal.
			if code := exitCode(ts, path(), args); code != map[bool]int{true: 1}[negated] {
				ts.Fatalf("unexpected exit %d", code)
			}
		}
	}
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: commands, RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(e *testscript.Env) error {
			cloud, stop := simcloud.Serve()
			e.Defer(stop)
			e.Values[cloudKey{}] = cloud
			for _, entry := range env {
				if !strings.HasPrefix(entry, "PWD=") {
					e.Vars = append(e.Vars, entry)
				}
			}
			e.Vars = append(e.Vars, cloud.Env(), "HOME="+UserDir(t))
			return nil
		},
	})
}

func exitCode(ts *testscript.TestScript, path string, args []string) int {
	err := ts.Exec(path, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func cloudCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated {
		ts.Fatalf("cloud cannot be negated")
	}
	out, err := ts.Value(cloudKey{}).(*simcloud.Cloud).Command(args)
	ts.Check(err)
	_, err = fmt.Fprint(ts.Stdout(), out)
	ts.Check(err)
}
