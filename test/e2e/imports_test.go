package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestImportRules(t *testing.T) {
	t.Parallel()
	const module = "github.com/flotilla-iac/flotilla/"
	terraform := []string{module + "internal/terraform", "github.com/hashicorp/terraform-", "github.com/hashicorp/go-plugin"}
	pulumi := []string{module + "internal/pulumi", "github.com/pulumi/"}
	rules := []struct {
		packages  string
		forbidden []string
		why       string
	}{
		{"./internal/coordinator/... ./internal/worker/... ./internal/engine", slices.Concat(terraform, pulumi), "the core knows no language"},
		{"./internal/terraform/...", []string{module + "internal/coordinator", module + "internal/worker", "go.etcd.io/etcd/server", pulumi[1]},
			"a language knows the core only through internal/engine"},
		{"./pkg/...", slices.Concat(terraform, pulumi, []string{module + "internal/engine"}), "pkg is of use without the engine"},
		{"./cmd/...", []string{module + "test/", "github.com/testcontainers/"}, "the product links no test code"},
		{"./cmd/...", []string{"github.com/hashicorp/terraform-plugin-go"}, "its protocol stubs have the same names as ours"},
	}
	for _, rule := range rules {
		list := exec.Command("go", append([]string{"list", "-f", `{{.ImportPath}} {{join .Deps " "}}`}, strings.Fields(rule.packages)...)...)
		list.Dir = harness.Root(t)
		out, err := list.Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("go list %s gave nothing: %v", rule.packages, err)
		}
		for line := range strings.Lines(string(out)) {
			name, deps, _ := strings.Cut(line, " ")
			for _, prefix := range rule.forbidden {
				if strings.Contains(" "+deps, " "+prefix) {
					t.Errorf("%s depends on %s, but %s", name, prefix, rule.why)
				}
			}
		}
	}
}
