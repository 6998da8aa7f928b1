package project

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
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

// DefaultOrganization returns the organization that Pulumi is told to assume, or "".
func (t Traces) DefaultOrganization() string {
	var config struct {
		Backends map[string]struct{ DefaultOrg string }
	}
	readJSON(filepath.Join(t.home(), "config.json"), &config)
	return cmp.Or(t.Getenv("PULUMI_DEFAULT_ORGANIZATION"), config.Backends[t.Backend()].DefaultOrg)
}

// Checkpoint returns the file in which Pulumi keeps resources for a stack, in the
// folders that most often are its backend, or "".
func (t Traces) Checkpoint(stack string) string {
	for _, root := range []string{t.Project.Dir, t.userHome()} {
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
