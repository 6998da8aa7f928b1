// Package lockfile reads and writes .terraform.lock.hcl.
package lockfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclwrite"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/versions"
)

// Name is the file's name in a configuration's folder.
const Name = ".terraform.lock.hcl"

// header is OpenTofu's, so that alternating the two engines changes nothing.
const header = "# This file is maintained automatically by \"tofu init\".\n# Manual edits may be lost in future updates.\n"

// Entry is the selection recorded for one provider.
type Entry struct {
	Version     versions.Version
	Constraints string
	// Hashes are sorted. With none, any package of the version is accepted.
	Hashes []string
}

// File maps providers' full source addresses to their entries.
type File map[string]Entry

type fileSyntax struct {
	Providers []providerSyntax `hcl:"provider,block"`
	// The format reserves module blocks.
	Modules []struct {
		Path string   `hcl:"path,label"`
		Rest hcl.Body `hcl:",remain"`
	} `hcl:"module,block"`
}

type providerSyntax struct {
	Source      string    `hcl:"source,label"`
	Version     string    `hcl:"version"`
	Constraints string    `hcl:"constraints,optional"`
	Hashes      []string  `hcl:"hashes,optional"`
	Range       hcl.Range `hcl:",def_range"`
}

// Read reads the lock file of a folder. A missing file is an empty one.
func Read(dir string) (File, diag.List) {
	data, err := os.ReadFile(filepath.Join(dir, Name))
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, nil
	}
	if err != nil {
		return nil, diag.Errorf("Failed to read the dependency lock file", "%s: %v.", Name, err)
	}
	parsed, diags := syntax.ParseHCL(Name, data)
	if diags.HasErrors() {
		return nil, diags
	}
	var content fileSyntax
	if diags := gohcl.DecodeBody(parsed.Body, nil, &content); diags.HasErrors() {
		return nil, diag.FromHCL(diags)
	}
	file := File{}
	for _, p := range content.Providers {
		if err := file.add(p); err != nil {
			return nil, diag.Errorf("Invalid provider lock", "%v.", err).At(p.Range)
		}
	}
	return file, nil
}

func (f File) add(p providerSyntax) error {
	if source, err := tfaddr.ParseProviderSource(p.Source); err != nil || !source.HasKnownNamespace() || source.String() != p.Source {
		return fmt.Errorf("%q is not a full source address in lower case, such as registry.opentofu.org/hashicorp/null", p.Source)
	}
	if _, ok := f[p.Source]; ok {
		return fmt.Errorf("%s is locked twice", p.Source)
	}
	version, err := versions.Parse(p.Version)
	if err != nil {
		return err
	}
	for _, h := range p.Hashes {
		if strings.Index(h, ":") < 1 {
			return fmt.Errorf("the checksum %q does not start with a scheme such as \"h1:\"", h)
		}
	}
	f[p.Source] = Entry{Version: version, Constraints: p.Constraints}.With(p.Hashes...)
	return nil
}

// With returns the entry with more hashes.
func (e Entry) With(hashes ...string) Entry {
	e.Hashes = slices.Concat(e.Hashes, hashes)
	slices.Sort(e.Hashes)
	e.Hashes = slices.Compact(e.Hashes)
	return e
}

// Equal reports whether two files select the same packages. Constraints are
// only a note for the reader, and do not count.
func (f File) Equal(other File) bool {
	return maps.EqualFunc(f, other, func(a, b Entry) bool {
		return a.Version == b.Version && slices.Equal(a.Hashes, b.Hashes)
	})
}

// Bytes gives the file's content.
func (f File) Bytes() []byte {
	quote := func(s string) []byte { return hclwrite.TokensForValue(cty.StringVal(s)).Bytes() }
	b := bytes.NewBufferString(header)
	for _, source := range slices.Sorted(maps.Keys(f)) {
		e := f[source]
		fmt.Fprintf(b, "\nprovider %s {\nversion = %s\n", quote(source), quote(e.Version.String()))
		if e.Constraints != "" {
			fmt.Fprintf(b, "constraints = %s\n", quote(e.Constraints))
		}
		if len(e.Hashes) > 0 {
			b.WriteString("hashes = [\n")
			for _, h := range e.Hashes {
				fmt.Fprintf(b, "%s,\n", quote(h))
			}
			b.WriteString("]\n")
		}
		b.WriteString("}\n")
	}
	return hclwrite.Format(b.Bytes())
}

// Write replaces the lock file of a folder.
func (f File) Write(dir string) error {
	return atomicfile.Write(filepath.Join(dir, Name), f.Bytes(), 0o644)
}
