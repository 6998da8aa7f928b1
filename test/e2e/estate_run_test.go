package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestASavedPlanIsAppliedInAnotherCheckout(t *testing.T) {
	t.Parallel()
	e := newEstate(t, withFleet).ready()
	e.Flotilla("plan", "-all", "-out=saved").OK()
	elsewhere := filepath.Join(harness.UserDir(t), "checkout")
	must(t, os.Rename(e.Dir, elsewhere))
	e.Dir = elsewhere
	e.ready().Flotilla("apply", "saved").OK()
	e.hasAll()
}

func TestAnInterruptedEstateSavesWhatItHasMade(t *testing.T) {
	t.Parallel()
	e := newEstate(t, inBucket)
	creating := e.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "db"})
	apply := e.ready().Start("apply", "-all", "-auto-approve")
	creating.Wait(t, 1)
	apply.Interrupt()
	apply.WaitFor("Interrupt received")
	creating.Release()
	apply.Wait()
	if !strings.Contains(e.stored("db"), "db-1") {
		t.Errorf("the state of db lacks what was in flight:\n%s", e.stored("db"))
	}
	e.apply().OK()
	e.hasAll()
}

// The folders' names give the two opposite orders.
func TestTwoEstatesOverTheSameStatesTakeTurns(t *testing.T) {
	t.Parallel()
	e := emptyEstate(t, inBucket)
	for folder, key := range map[string]string{"one/a": "x", "one/b": "y", "two/a": "y", "two/b": "x"} {
		e.Write(folder+"/main.tf", fmt.Sprintf("resource \"sim_thing\" \"it\" { name = %q }\n%s", key, e.bucket.With("key", key).Block()))
	}
	e.ready().apply().Exits(1).Says("Two stacks have one state")
	first := e.Start("-chdir=one", "apply", "-all", "-auto-approve", "-lock-timeout=2m")
	second := e.Start("-chdir=two", "apply", "-all", "-auto-approve", "-lock-timeout=2m")
	first.Wait().OK()
	second.Wait().OK()
	e.has("x-1", "y-1")
}
