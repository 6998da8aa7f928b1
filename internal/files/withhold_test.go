package files

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestWithheldVariablesAreInNoCopy(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "env"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"main.tf", "a.auto.tfvars", "env/prod.tfvars.json", "env/secrets.json", "env/other.json"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	o := NewOrigin(dir, "")
	o.WithholdVariables("env/secrets.json")
	s, err := o.scan()
	if err != nil {
		t.Fatal(err)
	}
	var copied []string
	for _, pack := range s.manifest.Packs {
		for _, f := range pack.Files {
			copied = append(copied, f.Path)
		}
	}
	if want := []string{"env/other.json", "main.tf"}; !slices.Equal(copied, want) {
		t.Errorf("workers get %v, want %v", copied, want)
	}
}
