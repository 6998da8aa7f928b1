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
	o.Withhold(names...)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.withheld = true
}

// Withhold keeps some files from workers and stores.
func (o *Origin) Withhold(names ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = filepath.Join(o.root, name)
		}
		if info, err := os.Stat(name); err == nil {
			o.secretFiles = append(o.secretFiles, info)
		}
	}
}

// withholds reports whether a path from the folder leads to a file that is kept back.
func (o *Origin) withholds(name string) bool {
	if !o.withheld && len(o.secretFiles) == 0 {
		return false
	}
	info, err := os.Stat(filepath.Join(o.root, name))
	return err == nil && o.withholdsFile(name, info)
}

func (o *Origin) withholdsFile(name string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() {
		return false
	}
	same := func(given fs.FileInfo) bool { return os.SameFile(given, info) }
	return o.withheld && strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars") || slices.ContainsFunc(o.secretFiles, same)
}
