package project

import (
	"cmp"
	"compress/gzip"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Traces reads what the Pulumi CLI has left on this machine. It never asks a backend.
type Traces struct {
	Project *File
	Getenv  func(string) string
}

func (t Traces) userHome() string { return cmp.Or(t.Getenv("HOME"), t.Getenv("USERPROFILE")) }

func (t Traces) home() string {
	return cmp.Or(t.Getenv("PULUMI_HOME"), filepath.Join(t.userHome(), ".pulumi"))
}

// readJSON reports whether the file could be read.
func readJSON(path string, into any) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var r io.Reader = f
	if strings.HasSuffix(path, ".gz") {
		if r, err = gzip.NewReader(f); err != nil {
			return false
		}
	}
	return json.NewDecoder(r).Decode(into) == nil
}

func (t Traces) backend() string {
	var credentials struct{ Current string }
	readJSON(filepath.Join(t.home(), "credentials.json"), &credentials)
	address := cmp.Or(t.Getenv("PULUMI_BACKEND_URL"), t.Project.Backend.URL, credentials.Current)
	address, _, _ = strings.Cut(address, "?")
	if address == "" && t.Getenv("PULUMI_ACCESS_TOKEN") != "" {
		return "Pulumi Cloud"
	}
	return address
}

// Selected returns the stack that `pulumi stack select` chose for the project, or "".
func (t Traces) Selected() string {
	name := fmt.Sprintf("%s-%x-workspace.json", t.Project.Name, sha1.Sum([]byte(filepath.Join(t.Project.Dir, t.Project.Base))))
	var settings struct {
		Stack  string
		Stacks map[string]string
	}
	readJSON(filepath.Join(t.home(), "workspaces", name), &settings)
	return cmp.Or(settings.Stacks[t.backend()], settings.Stack)
}

// DefaultOrganization returns the organization that Pulumi is told to assume, or "".
func (t Traces) DefaultOrganization() string {
	var config struct {
		Backends map[string]struct{ DefaultOrg string }
	}
	readJSON(filepath.Join(t.home(), "config.json"), &config)
	return cmp.Or(t.Getenv("PULUMI_DEFAULT_ORGANIZATION"), config.Backends[t.backend()].DefaultOrg)
}

// RemoteBackend names Pulumi's backend for the project if it is not on this disk, and else is "".
func (t Traces) RemoteBackend() string {
	backend := t.backend()
	if strings.HasPrefix(backend, "file://") {
		return ""
	}
	// That of a database may hold a password.
	if u, err := url.Parse(backend); err == nil && u.User != nil {
		return u.Redacted()
	}
	return backend
}

// Checkpoint returns the file in which Pulumi keeps resources for a stack, or "".
func (t Traces) Checkpoint(stack string) string {
	dir, onDisk := strings.CutPrefix(t.backend(), "file://")
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		dir = filepath.Join(t.userHome(), rest)
	}
	roots := []string{t.Project.Dir, t.userHome()}
	if onDisk {
		roots = append(roots, t.Project.path(dir))
	}
	for _, root := range roots {
		stacks := filepath.Join(root, ".pulumi", "stacks")
		for _, base := range []string{filepath.Join(stacks, t.Project.Name, stack), filepath.Join(stacks, stack)} {
			for _, path := range []string{base + ".json", base + ".json.gz", base + ".json.zst"} {
				if t.holdsResources(path) {
					return path
				}
			}
		}
	}
	return ""
}

// holdsResources gives a checkpoint that cannot be read the benefit of the doubt.
func (t Traces) holdsResources(path string) bool {
	if _, err := os.Stat(path); err != nil {
		return false
	}
	var file struct {
		Checkpoint struct {
			Latest struct{ Resources []struct{ URN string } }
		}
	}
	if !readJSON(path, &file) {
		return true
	}
	resources := file.Checkpoint.Latest.Resources
	return len(resources) > 0 && strings.Contains(resources[0].URN, "::"+t.Project.Name+"::")
}
