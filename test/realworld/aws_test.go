//go:build realtools

package realworld

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestAWS(t *testing.T) {
	t.Parallel()
	aws := startMoto(t, nil)
	p := newProject(t, aws.env(), "provider.tf", "aws.tf")
	p.Flotilla("apply", "-auto-approve").OK().Says("15 added")
	bothPlan(t, p)

	var ids struct{ VPC, Routes, Role string }
	p.Flotilla("output", "-json", "ids").OK().JSON(&ids)
	if ids.Role != "role/web" {
		t.Errorf("the provider's function gave %q", ids.Role)
	}
	everything := func() string {
		return aws.ec2("DescribeVpcs") + aws.call("s3", http.MethodGet, "/", "") + aws.call("iam", http.MethodPost, "/", "Version=2010-05-08&Action=ListRoles")
	}
	made := []string{ids.VPC, "flotilla-assets", ids.Role}
	wantAll := func(exist bool) {
		t.Helper()
		all := everything()
		for _, name := range made {
			if strings.Contains(all, name) != exist {
				t.Errorf("%s exists: %v", name, !exist)
			}
		}
	}
	wantAll(true)

	aws.ec2("CreateTags&Tag.1.Key=Name&Tag.1.Value=renamed&ResourceId.1=" + ids.VPC)
	aws.ec2("DeleteRoute&DestinationCidrBlock=0.0.0.0/0&RouteTableId=" + ids.Routes)
	aws.call("s3", http.MethodDelete, "/flotilla-assets/network.json", "")
	bothPlan(t, p, "aws_route.internet create", "aws_s3_object.network create", "aws_vpc.main update")
	p.Flotilla("apply", "-auto-approve").OK().Says("2 added, 1 changed, 0 destroyed")

	destroy(t, p)
	wantAll(false)
}

// ruleWrites counts the writes in flight for each security group.
type ruleWrites struct {
	mu       sync.Mutex
	inFlight map[string]int
	total    int
	// perGroup and groups are the most that were in flight at once.
	perGroup, groups int
	// Writes are held until enough accepts those two, and open is closed.
	enough func(perGroup, groups int) bool
	open   chan struct{}
}

func (w *ruleWrites) holdUntil(enough func(perGroup, groups int) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight, w.total, w.perGroup, w.groups = map[string]int{}, 0, 0, 0
	w.enough, w.open = enough, make(chan struct{})
}

func (w *ruleWrites) count(group string, by int) (open chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inFlight[group] += by; w.inFlight[group] == 0 {
		delete(w.inFlight, group)
	}
	w.total += max(by, 0)
	w.perGroup, w.groups = max(w.perGroup, w.inFlight[group]), max(w.groups, len(w.inFlight))
	if w.enough != nil && w.enough(w.perGroup, w.groups) {
		close(w.open)
		w.enough = nil
	}
	return w.open
}

func (w *ruleWrites) around(form url.Values, forward func()) {
	if strings.HasSuffix(form.Get("Action"), "SecurityGroupIngress") {
		open := w.count(form.Get("GroupId"), 1)
		select {
		case <-open:
		case <-time.After(harness.Patience / 4):
		}
		time.Sleep(100 * time.Millisecond) // The latency of the real API.
		// The write ends before its answer leaves, since that may let the next begin.
		w.count(form.Get("GroupId"), -1)
	}
	forward()
}

func (w *ruleWrites) figures() (total, perGroup, groups int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.total, w.perGroup, w.groups
}

func TestAWSRulesTakeTurnsInEachGroup(t *testing.T) {
	t.Parallel()
	var writes ruleWrites
	p := newProject(t, startMoto(t, writes.around).env(), "provider.tf", "rules.tf")
	const seats = "provider \"aws\" {\n  processes = 4\n}\n"
	p.Write("flotilla.hcl", seats+`
limit "security_group" {
  types = ["aws_security_group_rule"]
  key   = self.security_group_id
}
`)
	writes.holdUntil(func(_, groups int) bool { return groups == 3 })
	p.Flotilla("apply", "-auto-approve").OK().Says("15 added")
	if total, perGroup, groups := writes.figures(); total != 12 || perGroup != 1 || groups != 3 {
		t.Errorf("%d writes; at most %d at once in a group, and %d groups at once", total, perGroup, groups)
	}

	// It is the limit that does it: the provider's own mutex cannot span processes.
	p.Write("flotilla.hcl", seats)
	writes.holdUntil(func(perGroup, _ int) bool { return perGroup > 1 })
	destroy(t, p)
	if _, perGroup, _ := writes.figures(); perGroup < 2 {
		t.Errorf("without the limit, at most %d writes at once in a group", perGroup)
	}
}
