package command

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"unicode/utf8"

	"github.com/flotilla-iac/flotilla/internal/policy"
)

// DefaultWorkspace is the workspace that every folder has.
const DefaultWorkspace = "default"

// WorkspaceSeparator joins a stack's name on a fleet and a workspace.
const WorkspaceSeparator = ":"

// The length is checked apart: as a count in the pattern it would cost every command 8 ms.
var stackName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./-]*$`)

// Policy is the folder's flotilla.hcl. The zero value stands for none.
type Policy struct {
	// Source is for engine.Request.Policy.
	Source []byte
	// Stack is its stack attribute.
	Stack string
}

// Policy reads and checks the folder's flotilla.hcl.
func (e *Env) Policy() (Policy, error) {
	source, err := os.ReadFile(filepath.Join(e.Dir, policy.FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return Policy{}, nil
	}
	if err != nil {
		return Policy{}, Errorf("Failed to read the policy", "%v", err)
	}
	parsed, diags := policy.Parse(source)
	if err := diags.Err(); err != nil {
		return Policy{}, err
	}
	return Policy{Source: source, Stack: parsed.Stack}, nil
}

// Stack names the stack of a workspace. On a fleet that is the name from -stack
// or the policy, followed by ":WORKSPACE" for any but the default. The embedded
// fleet serves one folder, so there the workspace alone is the name.
func (e *Env) Stack(p Policy, workspace string) (string, error) {
	if !e.Fleet() {
		if e.StackFlag != "" {
			return "", Errorf("No fleet is named",
				"-stack names the stack %q on a fleet. To use it, set FLOTILLA_NATS_URL. To use the state in this folder, leave -stack out.", e.StackFlag)
		}
		return workspace, nil
	}
	name := p.Stack
	if e.StackFlag != "" {
		name = e.StackFlag
	}
	switch {
	case name == "":
		return "", Errorf("No stack is named",
			"A fleet holds many stacks, and Flotilla never guesses which one a folder belongs to. Pass -stack=NAME, or put this in flotilla.hcl:\n\n  stack = \"NAME\"")
	case !stackName.MatchString(name), utf8.RuneCountInString(name) > 200:
		return "", Errorf("Invalid stack name",
			"%q cannot name a stack. A name has up to 200 letters, digits and the marks _ . / -, and starts with a letter, a digit or _.", name)
	case workspace == DefaultWorkspace:
		return name, nil
	}
	return name + WorkspaceSeparator + workspace, nil
}
