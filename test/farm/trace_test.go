//go:build realtools && linux

package farm

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// trace is an answer of Jaeger's query API.
type trace struct {
	Data []struct {
		Spans     []span
		Processes map[string]struct{ ServiceName string }
	}
	raw string
}

type span struct {
	SpanID, OperationName string
	References            []struct{ RefType, SpanID string }
	Tags                  []struct{ Value any }
}

func (s span) parent() string {
	for _, r := range s.References {
		if r.RefType == "CHILD_OF" {
			return r.SpanID
		}
	}
	return ""
}

// about reports whether the span has an attribute that ends in an address.
func (s span) about(address string) bool {
	for _, tag := range s.Tags {
		if text, _ := tag.Value.(string); strings.HasSuffix(text, address) {
			return true
		}
	}
	return false
}

// wanted is a span whose name starts with name. It is about an address, and so
// is its parent if under is set.
type wanted struct{ name, address, under string }

// faults lists what keeps a trace from being whole.
func (tr trace) faults(want []wanted) (faults []string) {
	if len(tr.Data) != 1 {
		return []string{"there is no trace"}
	}
	spans, services, byID, roots := tr.Data[0].Spans, map[string]bool{}, map[string]span{}, 0
	for _, p := range tr.Data[0].Processes {
		services[p.ServiceName] = true
	}
	if !services["flotilla"] || !services["flotilla-coordinator"] || !services["flotilla-worker"] {
		faults = append(faults, fmt.Sprint("the services are ", services))
	}
	for _, s := range spans {
		byID[s.SpanID] = s
	}
	for _, s := range spans {
		if s.parent() == "" {
			roots++
		} else if _, ok := byID[s.parent()]; !ok {
			faults = append(faults, s.OperationName+" is an orphan")
		}
	}
	for _, w := range want {
		if !slices.ContainsFunc(spans, func(s span) bool {
			return strings.HasPrefix(s.OperationName, w.name) && s.about(w.address) && (w.under == "" || byID[s.parent()].about(w.under))
		}) {
			faults = append(faults, fmt.Sprintf("there is no span like %+v", w))
		}
	}
	if roots != 1 {
		faults = append(faults, fmt.Sprint("there are ", roots, " roots"))
	}
	return faults
}

var traceLink = regexp.MustCompile(`(http://\S+)/trace/([0-9a-f]{32})`)

// checkTrace follows the link that a run printed, and waits for the last spans.
func checkTrace(t *testing.T, run harness.Result, secret string, want []wanted) {
	t.Helper()
	link := traceLink.FindStringSubmatch(run.Stdout + run.Stderr)
	if link == nil {
		t.Fatalf("no link to a trace in %s", run)
	}
	var tr trace
	for deadline := time.Now().Add(time.Minute); len(tr.faults(want)) > 0; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(strings.Join(tr.faults(want), "\n"))
		}
		reply, err := http.Get(link[1] + "/api/traces/" + link[2])
		check(t, err)
		body, err := io.ReadAll(reply.Body)
		check(t, err)
		check(t, reply.Body.Close())
		tr = trace{raw: string(body)}
		check(t, json.Unmarshal(body, &tr))
	}
	if strings.Contains(tr.raw, secret) {
		t.Error("the trace holds a secret")
	}
}

func (f *farm) trace(t *testing.T) {
	harness.OnlyLong(t)
	secret := rand.Text()
	p := f.project(t, fmt.Sprintf(`
resource "sim_thing" "a" {
  count  = 3
  name   = "traced-${count.index}"
  secret = %q
}
-- flotilla.hcl --
stack = "traced"
limit "by_secret" {
  types = ["sim_thing"]
  key   = self.secret
}`, secret))
	f.sim.Delay(simcloud.Match{Name: "traced-*"}, 50*time.Millisecond)
	checkTrace(t, p.Flotilla("apply", "-auto-approve").OK(), secret, []wanted{
		{"create", "sim_thing.a[0]", ""}, {"create", "sim_thing.a[1]", ""}, {"create", "sim_thing.a[2]", ""},
		{"wait for permit", "]", ""}, {"wait in queue", "]", ""},
	})

	p = f.pulumi(t, "remote g comp:index:Group delay=100\nthing other value=secret:"+secret, f.env...)
	p.Write("flotilla.hcl", `limit "toys" { types = ["toy:index:Thing"] }`)
	checkTrace(t, p.Flotilla("up", "--yes", "--skip-preview").OK(), secret, []wanted{
		{"create", "g-slow", "::g"}, {"create", "g-chained", "::g"}, {"create", "other", ""}, {"construct", "::g", ""},
		{"wait for permit", "g-slow", ""}, {"wait at barrier", "::g", ""},
	})
}
