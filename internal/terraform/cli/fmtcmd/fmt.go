// Package fmtcmd holds the command fmt.
package fmtcmd

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

// The exit codes are OpenTofu's.
const (
	exitFailed      = command.Exit(2)
	exitUnformatted = command.Exit(3)
)

const stdinName = "<stdin>"

var extensions = []string{".tf", ".tofu", ".tfvars", ".tftest.hcl", ".tofutest.hcl"}

// Command is fmt.
var Command = command.Command{
	Name: "fmt", Args: "[TARGET...]", MaxArgs: -1,
	Summary: "Rewrite configuration files in the canonical style",
	Help: "A target is a file, a folder, or \"-\" for standard input. The default is the current folder. " +
		"It takes files that end in " + strings.Join(extensions, ", ") + ".",
	Setup: func(flags *command.Flags) command.Action {
		f := new(formatter)
		flags.BoolVar(&f.list, "list", true, "Do not list the files whose format differs.")
		flags.BoolVar(&f.write, "write", true, "Do not change the files.")
		flags.BoolVar(&f.diff, "diff", false, "Show the differences.")
		flags.BoolVar(&f.check, "check", false, "Change nothing, and exit with 3 if a file's format differs.")
		flags.BoolVar(&f.recursive, "recursive", false, "Take the folders below too.")
		return f.run
	},
}

type formatter struct {
	list, write, diff, check, recursive bool

	env     *command.Env
	differs bool
	diags   diag.List
}

func (f *formatter) run(ctx context.Context, env *command.Env, targets []string) error {
	f.env = env
	f.write = f.write && !f.check
	switch {
	case len(targets) == 0:
		f.folder(ctx, ".")
	case targets[0] == "-":
		f.stdin(ctx)
	default:
		for _, target := range targets {
			f.target(ctx, f.relative(target))
		}
	}
	env.UI.Diagnostics(f.diags)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case f.diags.HasErrors():
		return exitFailed
	case f.check && f.differs:
		return exitUnformatted
	}
	return nil
}

// relative gives the name by which a target is listed.
func (f *formatter) relative(target string) string {
	if name, err := filepath.Rel(f.env.Dir, f.env.Path(target)); err == nil {
		return name
	}
	return target
}

func (f *formatter) fail(summary, detail string, args ...any) {
	f.diags = append(f.diags, diag.Errorf(summary, detail, args...)...)
}

func (f *formatter) stdin(ctx context.Context) {
	f.list = false
	f.write = false
	data, err := io.ReadAll(io.LimitReader(f.env.UI.In(), config.MaxFileSize+1))
	if err == nil && len(data) > config.MaxFileSize {
		err = errors.New("it is larger than a configuration file may be")
	}
	if err != nil {
		f.fail("Failed to read standard input", "%v", err)
		return
	}
	f.env.UI.Source = func(string) []byte { return textfile.Source(data) }
	f.content(ctx, stdinName, data)
}

func (f *formatter) target(ctx context.Context, name string) {
	switch info, err := os.Stat(f.env.Path(name)); {
	case errors.Is(err, fs.ErrNotExist):
		f.fail("No file or directory at "+name, "")
	case err != nil:
		f.fail("Failed to read "+name, "%v", err)
	case info.IsDir():
		f.folder(ctx, name)
	case isConfiguration(name):
		f.file(ctx, name)
	default:
		f.fail("Cannot format "+name, "Only files that end in %s can be formatted.", strings.Join(extensions, ", "))
	}
}

func isConfiguration(name string) bool {
	return slices.ContainsFunc(extensions, func(extension string) bool { return strings.HasSuffix(name, extension) })
}

// folder passes over what is hidden, such as .terraform, and follows no link to a folder.
func (f *formatter) folder(ctx context.Context, dir string) {
	entries, err := os.ReadDir(f.env.Path(dir))
	if err != nil {
		f.fail("Failed to read "+dir, "%v", err)
	}
	for _, entry := range entries {
		switch name := filepath.Join(dir, entry.Name()); {
		case ctx.Err() != nil, strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && f.recursive:
			f.folder(ctx, name)
		case !entry.IsDir() && isConfiguration(name):
			f.file(ctx, name)
		}
	}
}

func (f *formatter) file(ctx context.Context, name string) {
	data, err := userfiles.Read(f.env.Path(name), config.MaxFileSize)
	if err != nil {
		f.fail("Failed to read "+name, "%v", err)
		return
	}
	f.content(ctx, name, data)
}

func (f *formatter) content(ctx context.Context, name string, old []byte) {
	formatted, diags := format(name, old)
	if diags.HasErrors() {
		f.diags = append(f.diags, diags...)
		return
	}
	if !f.list && !f.write && !f.diff && !f.check {
		f.print(formatted)
	}
	if bytes.Equal(old, formatted) {
		return
	}
	f.differs = true
	if f.list {
		f.env.UI.Printf("%s\n", terminal.CleanLine(name))
	}
	if f.write {
		// Written in place, so that the file keeps its owner, its mode and its links.
		if err := os.WriteFile(f.env.Path(name), formatted, 0o644); err != nil {
			f.fail("Failed to write "+name, "%v", err)
		}
	}
	if !f.diff {
		return
	}
	text, err := difference(ctx, name, old, formatted)
	if err != nil {
		f.fail("Failed to show the differences in "+name, "The -diff option needs the program diff: %v", err)
		return
	}
	f.print(text)
}

// print ends a text with a newline. Only for a terminal is it cleaned, since editors take it for the file.
func (f *formatter) print(text []byte) {
	line := strings.TrimSuffix(string(text), "\n") + "\n"
	if f.env.UI.Terminal() {
		line = terminal.Clean(line)
	}
	_, _ = io.WriteString(f.env.UI.Out(), line) // the UI keeps a failure to write
}
