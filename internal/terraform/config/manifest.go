package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/hashicorp/go-version"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/modules/source"
)

const runInit = `Run "flotilla init" to install the modules that this configuration needs.`

// manifest finds installed modules in modules.json, which it reads when first needed.
type manifest struct {
	root, file string
	installed  map[string]Origin
}

func (m *manifest) locate(r Request) (Origin, diag.List) {
	if r.Dir != "" {
		return Origin{Source: r.Source, Dir: r.Dir}, nil
	}
	if m.installed == nil {
		if err := m.read(); err != nil {
			return Origin{}, diag.Errorf("Unreadable module manifest", "%s: %s. %s", m.file, err, runInit)
		}
	}
	origin, ok := m.installed[r.Key]
	if _, err := os.Stat(within(m.root, origin.Dir)); !ok || err != nil {
		return origin, diag.Errorf("Module not installed", "This module is not yet installed. %s", runInit)
	}
	if !sameSource(r.Source, origin.Source) {
		return origin, diag.Errorf("Module source has changed", "The source address was changed since this module was installed. %s", runInit)
	}
	if r.Version != "" && !allows(r.Version, origin.Version) {
		return origin, diag.Errorf("Module version requirements have changed",
			"The installed version (%s) is not one that %q allows. %s", origin.Version, r.Version, runInit)
	}
	return origin, nil
}

func (m *manifest) read() error {
	data, err := readFile(within(m.root, m.file))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		m.installed = map[string]Origin{}
		return nil
	}
	if err != nil {
		return err
	}
	text, diags := syntax.DecodeJSON(m.file, data)
	if diags.HasErrors() {
		return diags.Err()
	}
	var content struct {
		Modules []struct{ Key, Source, Version, Dir string }
	}
	if err := json.Unmarshal(text, &content); err != nil {
		return err
	}
	m.installed = map[string]Origin{}
	for _, record := range content.Modules {
		m.installed[record.Key] = Origin{record.Source, record.Version, record.Dir}
	}
	return nil
}

func sameSource(written, recorded string) bool {
	parsed, err := source.Parse(written)
	return err == nil && parsed.Matches(recorded)
}

func allows(constraint, installed string) bool {
	constraints, err := version.NewConstraint(constraint)
	if err != nil {
		return false
	}
	v, err := version.NewVersion(installed)
	return err == nil && constraints.Check(v)
}
