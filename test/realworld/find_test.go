//go:build realtools

package realworld

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// The roles have an identity. The groups have none, and the profile has a find rule for them.
const roles = `
resource "aws_iam_role" "r" {
  count = 30
  name  = "${var.prefix}-${count.index}"
  tags  = { owner = "us" }
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
resource "aws_iam_group" "g" {
  count = 2
  name  = "${var.prefix}-${count.index}"
}
variable "prefix" {}
`

// lostCreates holds IAM's creates. When they are let go, every second one is carried out.
type lostCreates struct {
	gate atomic.Pointer[chan struct{}]
	held atomic.Int64
}

func (l *lostCreates) around(form url.Values, forward func()) {
	gate := l.gate.Load()
	if gate == nil || !strings.HasPrefix(form.Get("Action"), "Create") {
		forward()
		return
	}
	dropped := l.held.Add(1)%2 == 0
	if !dropped {
		forward()
	}
	<-*gate
}

func TestAWSCreatesAreFoundWhenTheirWorkerIsKilled(t *testing.T) {
	t.Parallel()
	var lost lostCreates
	aws := startMoto(t, lost.around)
	fleet := harness.StartFleet(t, harness.FleetOptions{Lease: 5 * time.Second, Quarantine: time.Second, Env: aws.env()})
	p := newProject(t, []string{fleet.Env()}, "provider.tf")
	p.Write("roles.tf", roles)
	p.Write("flotilla.hcl", "profiles = [\"aws\"]\nprovider \"aws\" { pool = \"default\" }\n")
	iam := func(form string) string {
		return aws.call("iam", http.MethodPost, "/", "Version=2010-05-08&Action="+form)
	}
	args := func(command, stack string, more ...string) []string {
		return append([]string{command, "-stack=" + stack, "-var=prefix=" + stack, "-parallelism=32"}, more...)
	}
	applyAndKill := func(stack string) harness.Result {
		gate := make(chan struct{})
		lost.held.Store(0)
		lost.gate.Store(&gate)
		defer close(gate)
		apply := p.Start(args("apply", stack, "-auto-approve")...)
		harness.Eventually(t, "all creates are in flight", func() bool { return lost.held.Load() == 32 || apply.Exited() })
		fleet.Workers[len(fleet.Workers)-1].Kill()
		lost.gate.Store(nil)
		fleet.AddWorker()
		return apply.Wait()
	}

	applyAndKill("ours").OK().Says("32 added")
	p.Flotilla(args("plan", "ours", "-detailed-exitcode")...).OK()
	if made := regexp.MustCompile(`<RoleName>ours-`).FindAllString(iam("ListRoles"), -1); len(made) != 30 {
		t.Errorf("IAM has %d of the roles", len(made))
	}

	iam("CreateRole&RoleName=shared-7&AssumeRolePolicyDocument={}")
	role := regexp.MustCompile(`(?s)<Role>.*</Role>`)
	before := role.FindString(iam("GetRole&RoleName=shared-7"))
	wantLeftAlone := func() {
		t.Helper()
		if stored := p.Flotilla("state", "list", "-stack=shared").OK().Omits("r[7]").Lines(); len(stored) != 31 {
			t.Errorf("the state has %v", stored)
		}
		if now := role.FindString(iam("GetRole&RoleName=shared-7")); now == "" || now != before {
			t.Errorf("the stranger's role was\n%s\nand is\n%s", before, now)
		}
	}
	applyAndKill("shared").Exits(1).Says("1 pending create", "aws_iam_role.r[7]")
	wantLeftAlone()
	// With no kill, the create fails as it does under OpenTofu.
	p.Flotilla("state", "resolve", "-stack=shared", "-all", "-retry").OK()
	p.Flotilla(args("apply", "shared", "-auto-approve")...).Exits(1).Says("EntityAlreadyExists").Omits("pending")
	wantLeftAlone()
}
