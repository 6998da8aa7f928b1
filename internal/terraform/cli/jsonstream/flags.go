package jsonstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
)

// form is what a command's -json gives.
type form uint8

const (
	// ownStream is a stream of messages that the command starts itself.
	ownStream form = iota + 1
	// logStream is a stream with a message for each line that a person would be shown.
	logStream
	// document is one JSON value, from a command that changes nothing.
	document
)

var forms = map[form][]string{
	ownStream: {"init", "get", "plan", "apply", "destroy", "refresh", "providers lock", "providers mirror", "test"},
	document:  {"output", "show", "validate", "state show"},
	logStream: {
		"import", "taint", "untaint", "force-unlock", "login", "logout", "console",
		"state list", "state mv", "state rm", "state push", "state replace-provider",
		"workspace list", "workspace show", "workspace new", "workspace select", "workspace delete",
	},
}

// Offer gives -json-into to the commands that have it under OpenTofu, and -json to
// those of them that have none of their own.
func Offer(commands []command.Command) []command.Command {
	for i, c := range commands {
		for f, names := range forms {
			if c.Setup != nil && slices.Contains(names, c.Name) {
				commands[i].Setup = func(flags *command.Flags) command.Action { return f.offer(flags, c.Setup(flags)) }
			}
		}
	}
	return commands
}

func (f form) offer(flags *command.Flags, action command.Action) command.Action {
	if f == logStream {
		flags.Bool("json", false, "Write messages as lines of JSON, and ask nothing.")
	}
	into := flags.String("json-into", "", "Write what -json would into `FILE`, beside the usual output.")
	return func(ctx context.Context, env *command.Env, args []string) error {
		asJSON := flags.Lookup("json").Value.String() == "true"
		switch {
		case asJSON && *into != "":
			return command.Errorf("Invalid output format", "The -json and -json-into arguments are mutually exclusive.")
		case asJSON && f == logStream:
			env.UI.NoColor()
			env.UI.Overhear(Start(env.UI, env.Version).lines)
		}
		if *into == "" {
			return action(ctx, env, args)
		}
		// The file stays open until the process ends, since the command's error is yet to be written.
		file, err := os.OpenFile(env.Path(*into), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return command.Errorf("Failed to open the file for -json-into", "%v", err)
		}
		second := terminal.New(strings.NewReader(""), file, io.Discard, env.Getenv)
		second.Source = func(name string) []byte { return env.UI.Source(name) }
		if f == document {
			err = writeDocument(ctx, env, second, flags, action, args)
		} else {
			err = f.copyStream(ctx, env, second, action, args)
		}
		if _, isExit := errors.AsType[command.Exit](err); second.Failure() != nil && (err == nil || isExit) {
			return command.Errorf("Failed to write the file for -json-into", "%v", second.Failure())
		}
		return err
	}
}

// writeDocument runs a command twice: as it was asked for, and with -json on the second UI.
func writeDocument(ctx context.Context, env *command.Env, second *terminal.UI, flags *command.Flags, action command.Action, args []string) error {
	err := action(ctx, env, args)
	if err != nil && !errors.Is(err, command.ErrShown) {
		return err
	}
	first := env.UI
	defer func() { env.UI = first }()
	second.Source = first.Source
	env.UI = second
	_ = flags.Set("json", "true") // it is a switch
	_ = flags.Set("raw", "false") // only "output" has it
	return cmp.Or(err, action(ctx, env, args))
}

func (f form) copyStream(ctx context.Context, env *command.Env, second *terminal.UI, action command.Action, args []string) error {
	stream := Start(second, env.Version)
	env.UI.Copy(stream)
	if f == logStream {
		env.UI.Overhear(stream.lines)
	}
	return action(ctx, env, args)
}

// Of gives the stream of -json or -json-into that has been started on a UI, or nil.
func Of(u *terminal.UI) *Stream {
	stream, _ := u.Sink().(*Stream)
	return stream
}

// lines writes a message for each line of a text that is not empty.
func (s *Stream) lines(text string) {
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			s.Notice(line)
		}
	}
}

// Addresses writes the answer of "state list".
func (s *Stream) Addresses(addresses []string) {
	messages := make([]fields, len(addresses))
	for i, address := range addresses {
		messages[i] = message("resource_address", address, fields{})
	}
	s.send(messages...)
}

// Workspaces writes the answer of "workspace list".
func (s *Stream) Workspaces(names []string, selected string) {
	s.send(message("workspace_list", "list of workspaces", fields{"workspaces": names, "current_workspace": selected}))
}
