package stacks

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

func TestStacksAreToldFromModules(t *testing.T) {
	const needs = "variable \"needed\" {}\n"
	const backend = "terraform {\nbackend \"local\" {}\n}\n"
	top := t.TempDir()
	for name, text := range map[string]string{
		"plain/main.tf":                "module \"a\" { source = \"../lib\" }\nmodule \"b\" { source = \"../both\" }",
		"lib/main.tf":                  "",
		"lib/examples/one/main.tf":     `module "a" { source = "../.." }`,
		"both/main.tf":                 backend,
		"modules/uncalled/main.tf":     "",
		"modules/claimed/main.tf":      "",
		"modules/claimed/flotilla.hcl": `after = ["../../first"]`,
		"first/main.tf":                needs,
		"unused/main.tf":               needs,
		"backed/main.tofu":             needs + backend,
		"provided/main.tf":             needs + `provider "null" {}`,
		"stored/main.tf":               needs,
		"stored/terraform.tfstate":     "",
		"read/main.tf":                 needs,
		"reader/main.tf":               needs + "data \"terraform_remote_state\" \"a\" {\nbackend = \"local\"\nconfig = { path = \"../read/terraform.tfstate\" }\n}",
		"deep/json/main.tf.json":       "{}",
		"broken/main.tf":               "resource {",
		"plain/.terraform/m/main.tf":   "",
		"node_modules/pkg/main.tf":     "",
	} {
		name = filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	found, err := Find(top, func(string) config.Inputs { return nil })
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"backed", "broken", "deep/json", "first", "modules/claimed", "plain", "provided", "read", "reader", "stored"}; !slices.Equal(found.Stacks, want) {
		t.Errorf("the stacks are %q, want %q", found.Stacks, want)
	}
	if want := []string{"both", "lib/examples/one", "modules/uncalled"}; !slices.Equal(found.Doubtful, want) {
		t.Errorf("in doubt are %q, want %q", found.Doubtful, want)
	}
	if want := []string{"unused"}; !slices.Equal(found.Unset, want) {
		t.Errorf("variables are all that %q lack, want %q", found.Unset, want)
	}
}
