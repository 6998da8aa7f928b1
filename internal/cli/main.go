// Package cli is the flotilla program: it picks the folder's language, adds the
// commands that belong to neither, and connects them to a fleet.
package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/platform/buildinfo"
	"github.com/flotilla-iac/flotilla/internal/platform/gcpace"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

const (
	// quitAfter is the interrupt that ends the process, whatever it is doing. The
	// first stops a run and the second aborts it.
	quitAfter = 3
	// echoWindow is how soon a second SIGTERM is taken for the same one.
	echoWindow = 50 * time.Millisecond
	// sourceLimit is the largest file that diagnostics quote.
	sourceLimit = 32 << 20
)

// Main runs the command line in this process, and returns the exit code. path is
// the name under which the program was started.
func Main(path string, args []string) int {
	if len(args) == 2 && args[0] == client.EndedFlag {
		return reportEnded(args[1])
	}
	gcpace.Start()
	console := terminal.New(os.Stdin, os.Stdout, os.Stderr, os.Getenv)
	dir, err := os.Getwd()
	if err != nil {
		console.Diagnostics(diag.Errorf("Failed to find the working folder", "%v", err))
		return 1
	}
	if stop, err := telemetry.Setup(slog.New(slog.DiscardHandler)); err != nil {
		console.Warnf("Tracing is off", "%v", err)
	} else {
		defer stop()
	}
	signals := make(chan os.Signal, quitAfter)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A reader that goes away, as in "flotilla apply | head", must not kill a run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	env := &command.Env{
		Dir: dir, StartDir: dir, UI: console, Environ: os.Environ(), Version: buildinfo.Version(),
		Program:    strings.TrimSuffix(filepath.Base(path), ".exe"),
		Interrupts: interrupts(signals, console),
		Connector:  &connector{signals: signals},
	}
	console.Source = func(file string) []byte { return readSource(env.Path(file)) }
	if env.AsPulumi() {
		return dispatchAsPulumi(context.Background(), env, args)
	}
	if env.Getenv("COMP_LINE") != "" {
		return complete(context.Background(), env)
	}
	if name, ok := asksForCompletion(args); ok {
		return setCompletion(env, name == installFlag)
	}
	return dispatch(context.Background(), env, args)
}

// reportEnded is what a killed command's last child runs; nobody reads its output.
func reportEnded(id string) int {
	if client.ReportEnded(context.Background(), id) != nil {
		return 1
	}
	return 0
}

func interrupts(signals <-chan os.Signal, console *terminal.UI) <-chan struct{} {
	out := make(chan struct{}, quitAfter)
	go func() {
		count, last := 0, time.Time{}
		for s := range signals {
			// A closing terminal, and timeout(1), each signal both us and our group.
			if count > 0 && (s == syscall.SIGHUP || s == syscall.SIGTERM && time.Since(last) < echoWindow) {
				continue
			}
			if count, last = count+1, time.Now(); count == quitAfter {
				console.Noticef("\nQuitting at once. The next command finds what was done, and names what is uncertain.")
				os.Exit(1)
			}
			out <- struct{}{}
		}
	}()
	return out
}

func readSource(path string) []byte {
	// Opening a pipe, such as -var-file=<(...), a second time could block.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, sourceLimit))
	return textfile.Source(data)
}
