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
	internal := func(folders ...string) (prefixes []string) {
		for _, folder := range folders {
			prefixes = append(prefixes, module+"internal/"+folder)
		}
		return prefixes
	}
	clouds := []string{
		"github.com/aws/", "github.com/Azure/", "google.golang.org/api", "cloud.google.com/", "github.com/lib/pq", "github.com/hashicorp/go-tfe",
	}
	rules := []struct {
		packages  string
		forbidden []string
		why       string
	}{
		{"./internal/coordinator/... ./internal/worker/... ./internal/engine ./internal/store/... ./internal/fleet/... ./internal/files/... ./internal/policy/...",
			slices.Concat(terraform, pulumi), "the core knows no language"},
		{"./internal/terraform/... ./internal/pulumi/...", append(internal("coordinator", "worker"), "go.etcd.io/etcd/server"),
			"a language knows the core only through internal/engine"},
		{"./internal/terraform/...", pulumi, "the languages do not know each other"},
		{"./internal/pulumi/...", terraform, "the languages do not know each other"},
		{"./cmd/coordinator", append(internal("terraform/executor", "pulumi/executor", "worker"), "github.com/hashicorp/go-plugin"),
			"a coordinator starts no plugin"},
		{"./internal/store/...", internal("fleet", "coordinator", "worker"), "what is stored does not change with the messages"},
		{"./internal/coordinator/host ./internal/coordinator/driver ./internal/coordinator/sched ./internal/worker/attempts",
			[]string{"net", "os/exec", "go.etcd.io/", "github.com/nats-io/", module + "internal/platform/telemetry"}, "a state machine does no I/O"},
		{"./internal/platform/... ./internal/diag", internal("cli", "coordinator", "engine", "files", "fleet", "policy", "pulumi", "store", "terraform", "worker"),
			"it is at the bottom"},
		{"./cmd/coordinator ./cmd/worker", clouds, "only the command line dials a backend"},
		{"./pkg/...", slices.Concat(terraform, pulumi, internal("")), "pkg is of use without the engine"},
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
