package providers

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// place is where runs take place: on a fleet, or embedded if that is nil.
type place struct{ fleet *harness.Fleet }

func embeddedAndOnAFleet(t *testing.T, test func(*testing.T, place)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, place{})
	})
	t.Run("fleet", func(t *testing.T) {
		t.Parallel()
		test(t, place{harness.StartFleet(t, harness.FleetOptions{})})
	})
}

// project is a stack with a cloud of its own.
func (at place) project(t *testing.T, files string) (*harness.Project, *simcloud.Cloud) {
	t.Helper()
	cloud := simcloud.Start(t)
	p := harness.NewProject(t, files)
	p.Write(simcloud.URLFile, cloud.URL)
	if at.fleet != nil {
		p.Env = append(p.Env, at.fleet.Env())
		p.Write("flotilla.hcl", fmt.Sprintf("stack = %q\n", strings.ToLower(rand.Text())))
	}
	p.Flotilla("init").OK()
	return p, cloud
}

// wantState checks the stack's objects, each given as its id and status, and its pending creates.
func wantState(t *testing.T, p *harness.Project, objects, pending string) {
	t.Helper()
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct {
				Status     string
				Attributes struct{ ID string }
			}
		}
	}
	if pulled := p.Flotilla("state", "pull").OK(); pulled.Stdout != "" {
		pulled.JSON(&state)
	}
	var stored, named []string
	for _, r := range state.Resources {
		for _, in := range r.Instances {
			if r.Type == "terraform_data" {
				in.Attributes.ID = "data"
			}
			stored = append(stored, strings.TrimSpace(in.Attributes.ID+" "+in.Status))
		}
	}
	var creates []struct{ Address string }
	p.Flotilla("state", "pending", "-json").OK().JSON(&creates)
	for _, c := range creates {
		named = append(named, c.Address)
	}
	if got := strings.Join(stored, ", "); got != objects {
		t.Errorf("the state has %q, want %q", got, objects)
	}
	if got := strings.Join(named, ", "); got != pending {
		t.Errorf("%q is pending, want %q", got, pending)
	}
}

// alive is false for a process that has ended, even if nobody has reaped it.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func awaitEnd(t *testing.T, what string, pid int) {
	t.Helper()
	harness.Eventually(t, "the end of "+what, func() bool { return !alive(pid) })
}

// awaitPID waits for a script to write a process id to a file.
func awaitPID(t *testing.T, path string) (pid int) {
	t.Helper()
	harness.Eventually(t, path, func() bool {
		text, _ := os.ReadFile(path)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	return pid
}
