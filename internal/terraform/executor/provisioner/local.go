// Package provisioner runs provisioners: local-exec, and over SSH remote-exec and file.
package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

const failure = "local-exec provisioner error"

// Local runs local-exec in the site's folder. Its output goes to the job's log,
// which is not called once Local has returned.
func Local(ctx context.Context, site engine.Site, p *step.Provision, job engine.Job) engine.Result {
	if ctx.Err() != nil || job.Interrupted() {
		return engine.Result{Status: engine.NotStarted}
	}
	out := &output{log: job.Log, hidden: len(p.Config.Sensitive) > 0}
	defer out.close()
	c, diags := prepare(site, p.Config)
	if diags == nil {
		err := c.run(ctx, job.Interrupt, out)
		if errors.Is(err, errAborted) {
			return engine.Result{Status: engine.Unknown, Diags: diag.Errorf(failure, "The command was aborted while it ran.")}
		}
		// As under OpenTofu it has failed, whatever on_failure says, and so leaves a new object tainted.
		if errors.Is(err, errInterrupted) || endedByTerminal(err) {
			return engine.Result{Status: engine.Failed, Diags: diag.Errorf(failure, "The command was interrupted while it ran.")}
		}
		diags = c.explain(err, out)
	}
	if diags != nil && !p.Continue {
		return engine.Result{Status: engine.Failed, Diags: diags}
	}
	return engine.Result{Writes: p.OnSuccess}
}

var (
	errInterrupted = errors.New("interrupted")
	errAborted     = errors.New("aborted")
)

// endedByTerminal tells of a Ctrl-C or hang-up that reached the command itself,
// before the run heard of it.
func endedByTerminal(err error) bool {
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return false
	}
	status, _ := exit.Sys().(syscall.WaitStatus)
	return status.Signaled() && (status.Signal() == syscall.SIGINT || status.Signal() == syscall.SIGHUP)
}

type command struct {
	argv  []string
	dir   string
	env   []string
	quiet bool
	// attended says that it runs on the user's machine.
	attended bool
}

func prepare(site engine.Site, encoded schema.Value) (*command, diag.List) {
	config, err := encoded.DecodeUnmarked(schema.LocalExec.ImpliedType())
	if err != nil || config.IsNull() || !config.IsWhollyKnown() {
		return nil, diag.Errorf(failure, "The provisioner's configuration is not known.")
	}
	script := text(config.GetAttr("command"))
	if script == "" {
		return nil, diag.Errorf("Invalid local-exec provisioner command", "The command must be a non-empty string.")
	}
	c := &command{dir: text(config.GetAttr("working_dir")), env: slices.Clone(site.Env), quiet: config.GetAttr("quiet").RawEquals(cty.True)}
	c.attended = site.Local
	if !filepath.IsAbs(c.dir) {
		c.dir = filepath.Join(site.Dir, c.dir)
	}
	each(config.GetAttr("interpreter"), func(_ cty.Value, word string) { c.argv = append(c.argv, word) })
	each(config.GetAttr("environment"), func(name cty.Value, value string) { c.env = append(c.env, name.AsString()+"="+value) })
	if len(c.argv) == 0 {
		if c.argv = []string{"/bin/sh", "-c"}; runtime.GOOS == "windows" {
			c.argv = []string{"cmd", "/C"}
		}
	}
	c.argv = append(c.argv, script)
	return c, nil
}

func text(v cty.Value) string {
	if v.IsNull() {
		return ""
	}
	return v.AsString()
}

// each visits the elements of a collection of strings that are not null.
func each(v cty.Value, visit func(key cty.Value, element string)) {
	if v.IsNull() {
		return
	}
	for key, element := range v.Elements() {
		if !element.IsNull() {
			visit(key, element.AsString())
		}
	}
}

// run returns when the command has ended and, as under OpenTofu, nothing that it
// left in the background holds its output.
func (c *command) run(ctx, interrupt context.Context, out *output) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	if c.quiet {
		out.show("local-exec: Executing: Suppressed by quiet=true")
	} else {
		out.show(fmt.Sprintf("Executing: %q", c.argv))
	}
	cmd := exec.Command(c.argv[0], c.argv[1:]...)
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	for name, value := range trace {
		c.env = append(c.env, strings.ToUpper(name)+"="+value)
	}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.dir, append([]string{}, c.env...), w, w
	start := proc.StartCommand
	if c.attended {
		start = proc.StartAttended
	}
	child, err := start(cmd)
	w.Close()
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		out.copy(r)
		ended <- child.Wait()
	}()
	select {
	case err := <-ended:
		return err
	case <-cmp.Or(interrupt, context.Background()).Done():
	case <-ctx.Done():
		if interrupt == nil || interrupt.Err() == nil {
			child.Kill()
			return errAborted
		}
	}
	// What the command has started may need the same time to clean up, and its output meanwhile.
	patience := time.After(engine.AnswerTime)
	child.Stop(engine.AnswerTime)
	select {
	case <-ended:
	case <-patience:
	}
	return errInterrupted
}

func (c *command) explain(err error, out *output) diag.List {
	if err == nil {
		return nil
	}
	if !out.hidden {
		return diag.Errorf(failure, "Error running command '%s': %v. Output: %s", c.argv[len(c.argv)-1], err, out.tail.String())
	}
	// Any other error would name the interpreter or the folder.
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		err = errors.New("it could not be started")
	}
	return diag.Errorf(failure, "Error running command: %v. %s", err, suppressed)
}
