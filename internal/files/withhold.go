package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// WithholdVariables keeps files of variables from workers and stores, since they
// may hold ephemeral values. It is given those that it could not tell by their names.
func (o *Origin) WithholdVariables(names ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.withheld = true
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = filepath.Join(o.root, name)
		}
		if info, err := os.Stat(name); err == nil {
			o.variableFiles = append(o.variableFiles, info)
		}
	}
}

// withholds reports whether a path from the folder leads to a file that WithholdVariables keeps back.
func (o *Origin) withholds(name string) bool {
	if !o.withheld {
		return false
	}
	info, err := os.Stat(filepath.Join(o.root, name))
	return err == nil && o.withholdsFile(name, info)
}

func (o *Origin) withholdsFile(name string, info fs.FileInfo) bool {
	if !o.withheld || !info.Mode().IsRegular() {
		return false
	}
	same := func(given fs.FileInfo) bool { return os.SameFile(given, info) }
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars") || slices.ContainsFunc(o.variableFiles, same)
}
