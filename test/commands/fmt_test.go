//go:build realtools

package commands

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/test/harness"
)

var formatAlso = flag.String("format-also", "", "a folder of modules for TestFmtGivesOpenTofusBytes, in place of this repository")

var (
	configurationName = regexp.MustCompile(`\.(tf|tofu|tfvars|tftest\.hcl)$`)
	spacing           = regexp.MustCompile(`(?m)^[ \t]+| +(= )`)
	simpleReference   = regexp.MustCompile(`(?m)= ((?:var|local|module)\.[\w.]+)$`)
)

// configurations gives the files in a folder that can be formatted, those in test archives too.
func configurations(t *testing.T, root string) (texts []string) {
	add := func(name string, data []byte) {
		if _, diags := syntax.ParseHCL(name, data); configurationName.MatchString(name) && len(data) > 0 && !diags.HasErrors() {
			texts = append(texts, string(data))
		}
	}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		isArchive := strings.HasSuffix(path, ".txtar") || strings.HasSuffix(path, ".txt")
		if err != nil || !entry.Type().IsRegular() || !isArchive && !configurationName.MatchString(path) {
			return err
		}
		data, err := os.ReadFile(path)
		add(path, data)
		if isArchive {
			archive := txtar.Parse(data)
			add("main.tf", archive.Comment)
			for _, file := range archive.Files {
				add(file.Name, file.Data)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}

// disarranged gives a file other spacing and the spellings of old releases, since most are in form already.
func disarranged(text string) string {
	return simpleReference.ReplaceAllString(spacing.ReplaceAllString(text, "$1"), `= "$${$1}"`)
}

func TestFmtGivesOpenTofusBytes(t *testing.T) {
	t.Parallel()
	root := *formatAlso
	if root == "" {
		root = harness.Root(t)
	}
	found := configurations(t, root)
	ours, theirs := harness.NewProject(t, ""), harness.NewProject(t, "")
	var names []string
	for i, text := range found {
		for kind, text := range map[string]string{"as-is": text, "disarranged": disarranged(text)} {
			name := fmt.Sprintf("%s/%d.tf", kind, i)
			if _, diags := syntax.ParseHCL(name, []byte(text)); !diags.HasErrors() {
				names = append(names, name)
				ours.Write(name, text)
				theirs.Write(name, text)
			}
		}
	}
	listed := theirs.Tofu("fmt", "-recursive").OK().Lines()
	if diff := cmp.Diff(listed, ours.Flotilla("fmt", "-recursive").OK().Lines()); diff != "" || len(listed) == 0 {
		t.Errorf("of %d files that changed, -tofu +flotilla:\n%s", len(listed), diff)
	}
	for _, name := range names {
		if diff := cmp.Diff(theirs.Read(name), ours.Read(name)); diff != "" {
			t.Errorf("%s: -tofu +flotilla:\n%s", name, diff)
		}
	}
	t.Logf("%d configurations, %d files compared, %d of them rewritten", len(found), len(names), len(listed))
}

func TestFmtHasOpenTofusOptions(t *testing.T) {
	w := newTwins(t)
	for _, p := range []*harness.Project{w.ours, w.theirs} {
		p.Write("f/a.tf", "variable x {\ntype = \"list\"\n}\r\nlocals {\n  a=\"${var.x}\"\n  bb = \"${\n1\n}\"\n}")
		p.Write("f/below/b.tfvars", "b=1\n")
		p.Write("f/.hidden/c.tf", "locals {\nc=1\n}\n")
		p.Write("f/d.tf.json", "{ }")
		p.Write("broken.tf", "locals {")
	}
	for _, line := range []string{
		"fmt -check f", "fmt -check -diff -recursive f", "fmt -write=false -list=false f/below/b.tfvars",
		"fmt f/d.tf.json", "fmt none", "fmt broken.tf", "fmt -list=false f", "fmt f f/below", "fmt -check -recursive f",
	} {
		w.agree(line, text)
	}
}
