package e2e

import (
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
