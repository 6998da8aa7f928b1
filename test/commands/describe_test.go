//go:build realtools

package commands

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestDescriptionsAreOpenTofus(t *testing.T) {
	w := newTwins(t)
	for _, p := range []*harness.Project{w.ours, w.theirs} {
		p.Write("more.tf", `
provider "simsdk" {}
resource "simsdk_thing" "legacy" { name = "legacy" }
resource "tls_private_key" "real" { algorithm = "ED25519" }
resource "terraform_data" "built_in" {}`)
	}
	w.agree("init", nil)
	w.agree("show -json -config", document)
	w.agree("show -json -module=.", document)
	w.agree("providers schema", nil)
	w.agree("providers schema -json", func(r harness.Result) any {
		var document struct {
			Schemas map[string]map[string]any `json:"provider_schemas"`
		}
		r.JSON(&document)
		for _, provider := range document.Schemas {
			// OpenTofu 1.11 has no identities.
			delete(provider, "resource_identity_schemas")
		}
		// Its descriptions are our own, and it has Terraform's newer arguments.
		builtIn := document.Schemas["terraform.io/builtin/terraform"]
		for kind, types := range builtIn {
			builtIn[kind] = slices.Sorted(maps.Keys(types.(map[string]any)))
		}
		return document
	})

	type parameter struct{ Type any }
	var ours, theirs struct {
		Signatures map[string]struct {
			Returns    any `json:"return_type"`
			Parameters []parameter
			Variadic   *parameter `json:"variadic_parameter"`
		} `json:"function_signatures"`
	}
	w.ours.Flotilla("metadata", "functions", "-json").OK().JSON(&ours)
	w.theirs.Tofu("metadata", "functions", "-json").OK().JSON(&theirs)
	for name, want := range theirs.Signatures {
		if diff := cmp.Diff(want, ours.Signatures[name]); diff != "" {
			t.Errorf("%s: -tofu +flotilla:\n%s", name, diff)
		}
	}
}
