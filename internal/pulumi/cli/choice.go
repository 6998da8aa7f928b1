package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// The files in which a folder's stack is remembered.
const (
	selectedNote = "pulumi-stack"
	lastUsedNote = "pulumi-last-stack"
)

func (f *folder) notePath(name string) string { return filepath.Join(f.store.Dir, name) }

func (f *folder) note(name string) string {
	data, _ := os.ReadFile(f.notePath(name))
	return strings.TrimSpace(string(data))
}

// remember notes the stack by its whole name, which no later default can change.
func (f *folder) remember(note string) error {
	if err := f.store.Make(); err != nil {
		return err
	}
	return atomicfile.Write(f.notePath(note), []byte(f.name.Long()+"\n"), 0o600)
}

// choose makes the stack the one that the folder's commands work on. With a backend
// that is Pulumi's own selection, so that the two tools never mean different stacks.
func (f *folder) choose() (err error) {
	shared := f.hasBackend() && f.name.Organization == record.DefaultOrganization
	if shared {
		err = errors.Join(f.traces().Select(f.name.Long()), f.removeNote(selectedNote))
	}
	// Only our own note goes before the policy's stack.
	if err == nil && (!shared || f.policy.Stack != "") {
		err = f.remember(selectedNote)
	}
	if err == nil && !f.env.AsPulumi() {
		f.env.UI.Printf("This folder now works on the stack %s.\n", f.name)
	}
	return err
}

func (f *folder) removeNote(name string) error {
	if err := os.Remove(f.notePath(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// isChosen reports whether a selection names the stack.
func (f *folder) isChosen(selection string) bool {
	name, err := f.parse(selection)
	return err == nil && name == f.name
}

// forgetChoice removes the notes that name the stack.
func (f *folder) forgetChoice() error {
	if f.hasBackend() && f.isChosen(f.traces().Selected()) {
		if err := f.traces().Select(""); err != nil {
			return err
		}
	}
	for _, note := range []string{selectedNote, lastUsedNote} {
		if !f.isChosen(f.note(note)) {
			continue
		}
		if err := f.removeNote(note); err != nil {
			return err
		}
	}
	return nil
}

// chosenStack guesses only where there is no fleet, on which others may have a stack of that name.
func (f *folder) chosenStack() (string, error) {
	if name := cmp.Or(f.env.StackFlag, f.env.Getenv("PULUMI_STACK"), f.note(selectedNote), f.policy.Stack); name != "" {
		return name, nil
	}
	if selected := f.traces().Selected(); selected != "" && f.hasBackend() {
		return selected, nil
	}
	if f.env.AsPulumi() {
		return "", errors.New("no stack selected; please use `pulumi stack select` or `pulumi stack init` to choose one")
	}
	const advice = "Name one with -stack, choose one for this folder with `flotilla stack select NAME`, or make one with `flotilla stack init NAME`."
	if f.env.Fleet() {
		return "", command.Errorf("No stack is named", "On a fleet it is never guessed. %s", advice)
	}
	switch selected, configured := f.traces().Selected(), f.file.Stacks(); {
	case selected != "":
		return selected, nil
	case len(configured) > 1:
		return "", command.Errorf("No stack is named", "This project has the stacks %s. %s", strings.Join(configured, ", "), advice)
	case len(configured) == 1:
		return configured[0], nil
	}
	return cmp.Or(f.note(lastUsedNote), "dev"), nil
}

func (f *folder) parse(name string) (record.Name, error) {
	organization := cmp.Or(f.traces().DefaultOrganization(), record.DefaultOrganization)
	return record.ParseName(name, record.Name{Organization: organization, Project: f.file.Name})
}

// use takes a name of the form [organization/[project/]]stack.
func (f *folder) use(text string) error {
	if f.file.Name == "" && strings.Count(text, "/") < 2 {
		return fmt.Errorf("there is no Pulumi.yaml in %s, so the stack needs its whole name, organization/project/stack", f.env.Dir)
	}
	name, err := f.parse(text)
	if err != nil {
		return err
	}
	// Outside a project, a whole name says which is meant.
	f.file.Name = cmp.Or(f.file.Name, name.Project)
	f.organizationGiven = strings.Contains(text, "/")
	if name.Project != f.file.Name {
		return fmt.Errorf("%q is not a stack of the project %s", text, f.file.Name)
	}
	f.name = name
	return nil
}
