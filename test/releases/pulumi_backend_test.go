package releases

import (
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestAStoredPulumiStackStaysUntilItIsMoved(t *testing.T) {
	t.Parallel()
	bucket := servers.S3(t)
	env := append(bucket.ForPulumi(), "PULUMI_CONFIG_PASSPHRASE=fixture", "PULUMI_STACK=dev")
	p := unpack(t, "testdata/1/pulumi.zip", env...)
	before := p.Flotilla("show").OK().Says("web-1").Stdout
	if objects := bucket.Objects(); len(objects) > 0 {
		t.Fatalf("the backend was written unasked: %v", objects)
	}
	p.Flotilla("stack", "move").OK()

	other := harness.NewProject(t, project, env...)
	for _, machine := range []*harness.Project{p, other} {
		if after := machine.Flotilla("show").OK().Stdout; after != before {
			t.Errorf("the stack had\n%s\nand has\n%s", before, after)
		}
	}
	p.Env = append(p.Env, "PULUMI_BACKEND_URL=")
	p.Flotilla("show").Exits(1).Says("no stack named 'dev'")
}
