package engine

import (
	"path"
	"path/filepath"
	"strings"
)

// Shell is what a run on a fleet knows of the user's environment. The Client
// fills it in.
type Shell struct {
	// Set names the variables that have a value.
	Set []string `msgpack:"set,omitempty"`
	// Logins lists the well-known files of credentials in the user's home, as "~/...".
	Logins []string `msgpack:"logins,omitempty"`
	// Sent holds what the policy sends to each provider, by its name. It is secret.
	Sent map[string]Variables `msgpack:"sent,omitempty"`
}

// Variables are a part of the user's environment.
type Variables struct {
	Values map[string]string `msgpack:"values,omitempty"`
	// Files holds the files of credentials that other variables name, in order.
	Files []VariableFile `msgpack:"files,omitempty"`
}

// VariableFile is the content of one file that a variable names.
type VariableFile struct {
	Variable string `msgpack:"variable"`
	Content  []byte `msgpack:"content"`
}

// Path is an argument that a provider may take for the name of a file. Before the
// call runs, its worker is given what a relative Path names, and the call fails if
// a Path cannot mean there what it means in the user's shell.
type Path struct {
	Name string `msgpack:"name"`
	// Argument is what the user calls it. Name is not shown if it is Sensitive.
	Argument  string `msgpack:"argument,omitempty"`
	Sensitive bool   `msgpack:"sensitive,omitempty"`
	// Address, if set, is the resource that has the argument, and else the call's.
	Address string `msgpack:"address,omitempty"`
	// Ours says that the name is one of the user's machine even if nothing is
	// there yet, as when a local provider is to write it.
	Ours bool `msgpack:"ours,omitempty"`
}

// longestPath is the limit of the systems that we run on.
const longestPath = 4096

// MayNameFile reports whether a text has the look of a file's name.
func MayNameFile(text string) bool {
	return len(text) < longestPath && strings.ContainsAny(text, `./\~`) && !strings.ContainsAny(text, "\n\x00")
}

// LeavesFolder reports whether a text, taken as a path, leads out of the
// configuration's folder. Every such argument belongs in Call.Paths.
func LeavesFolder(text string) bool {
	if !MayNameFile(text) {
		return false
	}
	name := PathOf(text)
	if Rooted(name) {
		return true
	}
	if !strings.Contains(name, "..") {
		return false
	}
	// A path that climbs out and comes back needs the folders on its way.
	return !filepath.IsLocal(name)
}

// PathOf gives the path that a text stands for, with slashes.
func PathOf(text string) string {
	for _, scheme := range []string{"file://", "fileb://"} {
		text = strings.TrimPrefix(text, scheme)
	}
	return strings.ReplaceAll(text, `\`, "/")
}

// Rooted reports whether a path starts at a disk's root or at the user's home,
// on any system.
func Rooted(name string) bool {
	onDrive := len(name) > 2 && name[1:3] == ":/"
	return path.IsAbs(name) || onDrive || name == "~" || strings.HasPrefix(name, "~/")
}

// PathsKind is the Provider.Kind of a call that only has its Paths checked. The
// provider's Name and Local say on which workers.
const PathsKind = "paths"
