package project

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// This file keeps the login and the selected stack in the files of Pulumi's CLI, so
// that both tools mean the same backend and the same stack.

// What Backend gives where there is no URL.
const (
	// CloudURL is the backend that an access token alone implies.
	CloudURL = "https://api.pulumi.com"
	// SealedLogin stands for the login in a file that only Pulumi can decrypt.
	SealedLogin = "an encrypted login"
)

// credentials is credentials.json. Each field stays as it is unless it is changed.
type credentials map[string]any

func (t Traces) credentialsPath() string {
	return filepath.Join(cmp.Or(t.Getenv("PULUMI_CREDENTIALS_PATH"), t.home()), "credentials.json")
}

// credentials gives none, and true, if there is no file.
func (t Traces) credentials() (c credentials, readable bool) {
	data, err := os.ReadFile(t.credentialsPath())
	data = bytes.TrimSpace(textfile.Source(data))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return credentials{}, true
	}
	readable = json.Unmarshal(data, &c) == nil && c != nil
	known := slices.ContainsFunc([]string{"current", "accounts", "accessTokens", "version"}, func(field string) bool { return c[field] != nil })
	return c, readable && (known || len(c) == 0)
}

// Backend returns the URL of Pulumi's backend for the project, or "" if there is none.
func (t Traces) Backend() string {
	if named := cmp.Or(t.Getenv("PULUMI_BACKEND_URL"), t.Project.Backend.URL); named != "" {
		return named
	}
	c, readable := t.credentials()
	switch current := value.Text(c, "current"); {
	case !readable:
		return SealedLogin
	case current == "" && t.Getenv("PULUMI_ACCESS_TOKEN") != "":
		return CloudURL
	default:
		return current
	}
}

// Login makes a backend that needs no token the current one.
func (t Traces) Login(address string) error {
	return t.editCredentials(func(c credentials) {
		c["current"] = address
		part(c, "accessTokens")[address] = ""
		part(c, "accounts")[address] = value.Map{}
	})
}

// Logout forgets a backend, or all with "".
func (t Traces) Logout(address string) error {
	return t.editCredentials(func(c credentials) {
		for _, field := range []string{"accessTokens", "accounts"} {
			maps.DeleteFunc(part(c, field), func(key string, _ any) bool { return address == "" || key == address })
		}
		if address == "" || c["current"] == address {
			delete(c, "current")
		}
	})
}

func (t Traces) editCredentials(edit func(credentials)) error {
	c, readable := t.credentials()
	if !readable {
		return fmt.Errorf("%s is encrypted or damaged, so only Pulumi's CLI may change it; PULUMI_BACKEND_URL names a backend without it", t.credentialsPath())
	}
	edit(c)
	return writeJSON(t.credentialsPath(), c)
}

// part returns the object in a field, which it makes if need be.
func part(m value.Map, field string) value.Map {
	inner, ok := m[field].(value.Map)
	if !ok {
		inner = value.Map{}
		m[field] = inner
	}
	return inner
}

func writeJSON(path string, content any) error {
	data, err := json.MarshalIndent(content, "", "    ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}

// selection is a project's file of settings. Older releases have only Stack.
type selection struct {
	Stack  string            `json:"stack,omitempty"`
	Stacks map[string]string `json:"stacks,omitempty"`
}

func (t Traces) selection() (s selection, path string) {
	name := fmt.Sprintf("%s-%x-workspace.json", t.Project.Name, sha1.Sum([]byte(filepath.Join(t.Project.Dir, t.Project.Base))))
	path = filepath.Join(t.home(), "workspaces", name)
	readJSON(path, &s)
	return s, path
}

// Selected returns the stack that `pulumi stack select` chose for the project, or "".
func (t Traces) Selected() string {
	s, _ := t.selection()
	return cmp.Or(s.Stacks[t.Backend()], s.Stack)
}

// Select does as `pulumi stack select`, or with "" as `pulumi stack unselect`.
func (t Traces) Select(stack string) error {
	old, path := t.selection()
	s := selection{Stack: stack, Stacks: map[string]string{}}
	maps.Copy(s.Stacks, old.Stacks)
	s.Stacks[t.Backend()] = stack
	if stack == "" {
		delete(s.Stacks, t.Backend())
	}
	return writeJSON(path, s)
}
