package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/stacks"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

// defaultWidth is how many stacks are worked on at once, which bounds the provider processes.
const defaultWidth = 16

// estateOptions holds the flags that turn a command on one stack into one on many.
type estateOptions struct {
	flags   *command.Flags
	all     bool
	changed string
	width   int
}

func (o *estateOptions) estateFlags(f *command.Flags) {
	o.flags = f
	o.width = defaultWidth
	f.BoolVar(&o.all, "all", false, "Work on every stack in and below this folder, as one run.")
	f.StringVar(&o.changed, "changed", "", "With -all, take only the stacks that the difference from the commit `GITREF` can affect.")
	f.Func("stacks-at-once", "With -all, have providers running for at most `N` stacks. The default is 16.", func(text string) (err error) {
		if o.width, err = strconv.Atoi(text); err != nil || o.width < 1 {
			return errors.New("it takes a whole number above 0")
		}
		return nil
	})
}

// oneStackFlags name something in a single stack, or need one.
var oneStackFlags = []string{
	"target", "target-file", "exclude", "exclude-file", "replace", "state", "state-out", "backup", "stack", "detach", "generate-config-out", "from-module",
}

// checkEstate refuses the flags that need -all without it, and those that make no sense with it.
func (o *estateOptions) checkEstate(env *command.Env) error {
	const invalid = "Invalid combination of arguments"
	for _, name := range []string{"changed", "stacks-at-once"} {
		if !o.all && o.flags != nil && o.flags.Given(name) {
			return command.Errorf(invalid, "The -%s option needs -all.", name)
		}
	}
	if !o.all {
		return nil
	}
	if i := slices.IndexFunc(oneStackFlags, o.flags.Given); i >= 0 {
		return command.Errorf(invalid, "The -%s option is for a single stack, and cannot be used with -all.", oneStackFlags[i])
	}
	if o.flags.Given("changed") && o.changed == "" {
		return command.Errorf(invalid, "The -changed option needs a commit, as in -changed=origin/main.")
	}
	if filepath.IsAbs(env.Getenv("TF_DATA_DIR")) {
		return command.Errorf("The stacks would share one data folder", "With -all, TF_DATA_DIR must be a path from each stack's own folder.")
	}
	return nil
}

// estate is the stacks in and below a command's folder.
type estate struct {
	*command.Env
	view *estateView
	// command is what the user typed, and input what the run is given.
	command string
	input   job.Estate
	// members are the stacks of the run, in the order of their folders. found lists those
	// folders and the ones that the run leaves out.
	members []*member
	found   []string
	// reads lists the fleet's stacks that the members read, and that are none of them.
	reads []string
}

// member is one stack of an estate.
type member struct {
	job.Stack
	env    *command.Env
	folder *folder
	// problems are shown together with those of the others.
	problems diag.List
	// places are those by which a terraform_remote_state may name it.
	places []string
	// unsure says that it may read stacks that are not among its Needs.
	unsure bool
	held
}

func newEstate(env *command.Env, o *options, eo *estateOptions, name string, operation job.Operation) *estate {
	env.UI.Folding = o.folding
	env.UI.Omit = o.omit
	return &estate{Env: env, view: newEstateView(env, o), command: name, input: job.Estate{Operation: operation, Width: eo.width}}
}

// findStacks lists the folders of the stacks. given holds the variables of the command line. A
// command that does not plan needs none, and so takes the folders that lack only their values.
func findStacks(env *command.Env, given config.Inputs, plans bool) ([]string, error) {
	found, err := stacks.Find(env.Dir, func(dir string) config.Inputs {
		inputs, _ := config.CollectInputs(dir, env.Environ, nil) // opening the folder reports what is wrong
		return slices.Concat(inputs, given)
	})
	if err != nil {
		return nil, command.Errorf("Failed to look for stacks", "%v.", err)
	}
	if !plans {
		found.Stacks = slices.Sorted(slices.Values(slices.Concat(found.Stacks, found.Unset)))
	} else if len(found.Unset) > 0 {
		env.UI.Noticef("Taken for modules, since they have variables with no value: %s.", strings.Join(found.Unset, ", "))
	}
	if len(found.Doubtful) > 0 {
		env.UI.Noticef("Taken for modules: %s. A flotilla.hcl in a folder, even an empty one, makes it a stack.", strings.Join(found.Doubtful, ", "))
	}
	if len(found.Stacks) == 0 {
		return nil, command.Errorf("No stacks", "There is no root configuration in or below %s.", env.Dir)
	}
	if own, err := env.Policy(); !slices.Contains(found.Stacks, ".") && (err != nil || own.Source != nil) {
		return nil, command.Errorf("The policy belongs to no stack",
			"%s has a flotilla.hcl but no configuration. Each stack goes by its own, as it does when it is run alone. To share one, link it into the stacks' folders.", env.Dir)
	}
	return found.Stacks, nil
}

// fromFolder has each -var-file start from the command's folder, and not from each stack's.
func fromFolder(env *command.Env, flags []config.VarFlag) []config.VarFlag {
	flags = slices.Clone(flags)
	for i, flag := range flags {
		if flag.File {
			flags[i].Value = env.Path(flag.Value)
		}
	}
	return flags
}

// givenInputs reads -var and -var-file, once for all stacks.
func givenInputs(env *command.Env, flags []config.VarFlag) (config.Inputs, error) {
	inputs, diags := config.CollectInputs(env.Dir, nil, fromFolder(env, flags))
	if diags.HasErrors() {
		return nil, diags.Err()
	}
	return inputs[len(inputs)-len(flags):], nil
}

// add makes a member. Its surroundings are those of a command started in its folder.
func (e *estate) add(folder string) *member {
	m := &member{Stack: job.Stack{Folder: folder}}
	ui := terminal.New(strings.NewReader(""), io.Discard, io.Discard, e.Getenv)
	ui.Divert(e.view.sink(folder))
	ui.Source = func(file string) []byte { return e.UI.Source(fileIn(folder, file)) }
	m.env = e.In(filepath.Join(e.Dir, folder), ui)
	e.members = append(e.members, m)
	return m
}

// memberOptions gives the options for one stack. Nothing is asked, since many would ask at once.
func memberOptions(o *options, given config.Inputs) *options {
	own := *o
	own.vars = nil
	own.given = given
	own.noInput = true
	return &own
}

// open finds the stacks and reads their configurations.
func (e *estate) open(o *options) error {
	given, err := givenInputs(e.Env, o.vars)
	if err != nil {
		return err
	}
	if e.found, err = findStacks(e.Env, given, e.input.Operation != job.Validate); err != nil {
		return err
	}
	for _, folder := range e.found {
		e.add(folder)
	}
	err = e.each(func(m *member) (err error) {
		m.folder, err = openConfig(m.env, memberOptions(o, given))
		return err
	})
	if err != nil {
		return err
	}
	return e.shareVariables(given)
}

// shareVariables leaves each -var to the stacks that declare it.
func (e *estate) shareVariables(given config.Inputs) error {
	for _, m := range e.members {
		m.folder.dropOthersVariables()
	}
	for _, in := range given {
		declares := func(m *member) bool { return m.folder.config.Module.Variables[in.Name] != nil }
		if in.Kind == config.FromFlag && !slices.ContainsFunc(e.members, declares) {
			return command.Errorf("Value for undeclared variable", "A variable named %q was assigned on the command line, but no stack declares one of that name.", in.Name)
		}
	}
	return nil
}

// dropOthersVariables takes out each -var that is meant for other stacks of an estate.
func (f *folder) dropOthersVariables() {
	if len(f.given) > 0 {
		f.inputs = slices.DeleteFunc(f.inputs, func(in config.Input) bool {
			return in.Kind == config.FromFlag && f.config.Module.Variables[in.Name] == nil
		})
	}
}

// each does some work for all members, several at a time, and shows what has gone wrong.
func (e *estate) each(work func(*member) error) error {
	stacks.Each(e.members, func(m *member) { m.note(work(m)) })
	return e.showProblems()
}

func (m *member) note(err error) {
	switch {
	case errors.Is(err, command.ErrShown):
		m.problems = append(m.problems, diag.Errorf("The stack cannot be used", "See its errors above.")...)
	case errors.Is(err, context.Canceled):
		m.problems = append(m.problems, diag.FromError(command.ErrInterrupted)...)
	default:
		m.problems = append(m.problems, diag.FromError(err)...)
	}
}

func (e *estate) showProblems() (err error) {
	for _, m := range e.members {
		e.view.diagnostics(m.Folder, m.problems)
		if m.problems.HasErrors() {
			err = command.ErrShown
		}
		m.problems = nil
	}
	return err
}

// fileIn gives the path from the estate's folder to a file that a stack names.
func fileIn(folder, file string) string {
	if strings.HasPrefix(file, "<") {
		// It stands for a value on the command line.
		return file
	}
	return path.Clean(engine.InFolder(folder, filepath.ToSlash(file)))
}

// title names the estate in lists of runs.
func (e *estate) title() string {
	return fmt.Sprintf("%.100s (%s)", filepath.Base(e.Dir), command.Count(len(e.members), "stack"))
}
