package program

import (
	"fmt"
	"slices"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

func TestCandidatesDoNotMultiplyWithDepth(t *testing.T) {
	const aliasCount = 30
	d := &inventory{project: &task.Project{Name: "demo", Stack: "dev"}}
	var aliases []*pulumirpc.Alias
	for i := range aliasCount {
		aliases = append(aliases, &pulumirpc.Alias{Alias: &pulumirpc.Alias_Spec_{Spec: &pulumirpc.Alias_Spec{Type: fmt.Sprint("my:index:Old", i)}}})
	}
	var parent *node
	newURN, oldURN := "", ""
	for depth := range 64 {
		newURN, oldURN = d.urnOf(newURN, "my:index:New", "g"), d.urnOf(oldURN, "my:index:Old7", "g")
		names := slices.Collect(d.formerNames(newURN, parent, aliases))
		if len(names) > 2*aliasCount+2 || !slices.Contains(names, oldURN) {
			t.Fatalf("at depth %d there are %d candidates; the old URN is among them: %v", depth, len(names), slices.Contains(names, oldURN))
		}
		parent = &node{res: &record.Resource{URN: newURN}, former: oldURN}
	}
}

func TestDefaultProviderNames(t *testing.T) {
	for given, want := range map[[2]string]string{
		{}: "default", {"6.1.0"}: "default_6_1_0", {"1.0.0-alpha.1-x+dev.2"}: "default_1_0_0_alpha_1-x_dev_2",
		{"1.2.3", "github://api.github.com/org/"}: "default_1_2_3_github_/api.github.com/org",
	} {
		if got := defaultName(given[0], given[1]); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}
