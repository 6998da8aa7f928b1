package pulumi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// The checks in this file take a project, so that they serve components on every SDK.

func checkChildrenComeFirst(s stack) {
	s.with("remote g comp:index:Group delay=300\nthing by-option +dependsOn=g\nthing by-output value=@g.value")
	s.up("--skip-preview").OK()
	s.has("g-slow-1", "g-chained-1", "by-option-1", "by-output-1")
	s.inOrder("Create g-slow ended", "Create g-chained ended", "Create by-option")
	s.inOrder("Create g-chained ended", "Create by-output")
}

// checkOverlap ends only if eight constructs have a child in flight at once.
func checkOverlap(s stack) {
	var program strings.Builder
	for i := range 8 {
		fmt.Fprintf(&program, "remote g%d comp:index:Group meet=8\nthing after%[1]d +dependsOn=g%[1]d\n", i)
	}
	s.with(program.String()).up("--skip-preview").OK()
	for i := range 8 {
		s.inOrder(fmt.Sprintf("Create g%d-chained ended", i), fmt.Sprint("Create after", i))
	}
}

func checkNesting(s stack) {
	s.with("remote n comp:index:Nest depth=5\nexport value @n.value").up("--skip-preview").OK()
	s.Flotilla("state", "list").OK().Says(strings.Repeat("comp:index:Nest$", 5) + "toy:index:Thing::leaf")
	if got := s.output("value"); got != "leaf-1" {
		s.t.Errorf("the leaf's output came through as %q", got)
	}
}

// onFleet runs components on one worker and their children on others. Each has one slot.
// path leads to the component provider.
func onFleet(t *testing.T, path string) (stack, *harness.Fleet) {
	c := newCloud(t)
	searchPath := "PATH=" + path + ":" + filepath.Dir(harness.Binary(t, harness.ToyProvider)) + ":" + os.Getenv("PATH")
	fleet := harness.StartFleet(t, harness.FleetOptions{Workers: 2, Slots: 1, Lease: 3 * time.Second, Env: []string{c.env(), searchPath}})
	fleet.AddWorker("-pool", "components")
	s := newProject(t, c, "-- Pulumi.yaml --\n"+scripted(t)+`-- flotilla.hcl --
provider "comp" { pool = "components" }
provider "toy" {
  pool      = "default"
  processes = 2
}
`, fleet.Env())
	return s, fleet
}

func checkOnFleet(t *testing.T, path string) {
	s, fleet := onFleet(t, path)
	checkChildrenComeFirst(s)
	for _, e := range s.ledger() {
		if w := fleet.Worker(e.PPID); w == nil || w == fleet.Workers[2] {
			t.Fatalf("%s ran under process %d, and not on a worker of the default pool", e.Call, e.PPID)
		}
	}
	checkNesting(s)
	s.has("leaf-1")
}

func TestGoComponents(t *testing.T) {
	t.Run("children come first", func(t *testing.T) {
		s := start(t, "")
		checkChildrenComeFirst(s)
		s.Flotilla("destroy", "--yes").OK()
		s.inOrder("Delete by-option ended", "Delete g-chained", "Delete g-slow")
	})
	t.Run("eight overlap", func(t *testing.T) { checkOverlap(start(t, "")) })
	t.Run("on a fleet", func(t *testing.T) {
		t.Parallel()
		checkOnFleet(t, filepath.Dir(goSDK(t)))
	})
}

func TestAComponentThatDiesFailsTheProgram(t *testing.T) {
	t.Parallel()
	s, fleet := onFleet(t, filepath.Dir(goSDK(t)))
	s.with("thing old").up().OK()
	up := s.with("remote g comp:index:Group gate=open").Start("up", "--yes")
	s.await("g-slow-1")
	fleet.Workers[2].Kill()
	s.write("open", "")
	up.Wait().Exits(1).Says("comp:index:Group::g")
	s.has("old-1", "g-slow-1")
	s.Flotilla("state", "list").OK().Says("g-slow")
}
