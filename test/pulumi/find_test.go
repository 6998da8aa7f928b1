package pulumi

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// findable starts a project whose objects have the id that the toy gives the first of a name.
func findable(t *testing.T, program string) stack {
	s := start(t, program)
	s.Env = append(s.Env, "FLOTILLA_QUARANTINE=200ms")
	s.Write("flotilla.hcl", "find \"toy\" {\n types = [\"toy:index:Thing\"]\n id = \"${trimprefix(self.born, \"as \")}-1\"\n}\n")
	return s
}

// killAfter kills an update when the cloud has made an object and has yet to answer.
func (s stack) killAfter(id string) {
	up := s.Start("up", "--yes")
	s.await(id)
	up.Kill()
	s.write("open", "")
}

func TestALostCreateIsFoundInTheSameUpdate(t *testing.T) {
	s := findable(t, "thing a fail=crash\nthing b needs=@a.id")
	s.up().OK().Says("created")
	s.has("a-1", "b-1")
	s.unchanged()
}

func TestALostCreateIsFoundByTheNextUpdate(t *testing.T) {
	s := findable(t, "thing a gate=open value=old\nthing b needs=@a.id")
	s.killAfter("a-1")
	s.Flotilla("state", "pending").OK().Says(`value = "old"`)
	harness.Eventually(t, "the quarantine to pass", func() bool { return strings.Contains(s.Flotilla("state", "pending").Stdout, "looks for a-1") })
	s.with("thing a gate=open value=new\nthing b needs=@a.id").up().OK()
	s.has("a-1", "b-1")
	s.inOrder("Create a", "Update a", "Create b")
	s.unchanged()
}

func TestALostCreateIsFoundByADestroy(t *testing.T) {
	s := findable(t, "thing base\nthing a needs=@base.id gate=open")
	s.killAfter("a-1")
	s.Flotilla("destroy", "--yes").OK()
	s.has()
}

func TestALostCreateThatLeftNothingIsMade(t *testing.T) {
	s := findable(t, "thing a meet=2")
	up := s.Start("up", "--yes", "--skip-preview")
	harness.Eventually(t, "the create has begun", func() bool {
		_, err := os.Stat(filepath.Join(s.dir, "meeting"))
		return err == nil
	})
	up.Kill()
	s.up().OK()
	s.has("a-1")
}

func TestAStrangersObjectIsNotAdopted(t *testing.T) {
	other := findable(t, "thing a")
	other.up().OK()
	s := newStack(t, other.cloud, "FLOTILLA_QUARANTINE=200ms").with("thing a fail=crash")
	s.Write("flotilla.hcl", other.Read("flotilla.hcl"))
	for range 2 {
		s.up().Exits(1).Says("pending")
	}
	s.has("a-1", "a-2")
	s.Flotilla("stack", "export").OK().Omits("a-1")
}
