package pulumi

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestACreateOfUnknownOutcomeIsPendingUntilResolved(t *testing.T) {
	s := start(t, "thing base\nthing a needs=@base.id gate=open\nthing b needs=@a.id")
	up := s.Start("up", "--yes")
	s.await("a-1")
	up.Kill()
	s.write("open", "")

	s.with("thing base\nthing a needs=@base.id gate=open\nthing b +dependsOn=a\nthing other")
	s.up().Exits(1).Says("pending", thingURN("a"))
	s.has("base-1", "a-1", "other-1")
	s.Flotilla("destroy", "--yes").Exits(1).Says("pending create may depend on it")
	s.has("base-1", "a-1")

	s.Flotilla("state", "resolve", thingURN("a"), "-id", "a-7").Exits(1).Says("does not exist")
	s.Flotilla("state", "resolve", thingURN("a"), "-id", "a-1").OK()
	s.up().OK()
	s.has("base-1", "a-1", "b-1", "other-2")
}

func TestAProviderThatCrashesLeavesItsCreatePending(t *testing.T) {
	s := start(t, "thing a fail=crash")
	s.up().Exits(1).Says("exited with status 2", "pending")
	s.up().Exits(1).Says("pending")
	s.has("a-1")
}

func TestAComponentKilledInMidConstruct(t *testing.T) {
	s := start(t, "thing old")
	s.up().OK()
	s.Write("comp/pulumi-resource-comp", fmt.Sprintf("#!/bin/sh\necho $$ >pid\nexec %q \"$@\"\n", goSDK(t)))
	s.Write("Pulumi.yaml", scripted(t)+"plugins: {providers: [{name: comp, path: comp}]}")
	up := s.with("remote g comp:index:Group gate=open\nthing after +dependsOn=g").Start("up", "--yes")
	s.await("g-slow-1")
	must(0, must(os.FindProcess(must(strconv.Atoi(strings.TrimSpace(s.Read("pid")))))).Kill())
	s.write("open", "")
	up.Wait().Exits(1).Says("comp:index:Group::g", "its provider was killed")
	s.has("g-slow-1", "old-1")
	s.up().OK()
	s.has("g-slow-1", "g-chained-1", "after-1")
}

func TestCancelWaitsForChildrenInFlight(t *testing.T) {
	s := start(t, "remote g comp:index:Group gate=open")
	up := s.Start("up", "--yes", "--skip-preview")
	s.await("g-slow-1")
	up.Interrupt()
	up.WaitFor("Interrupt received")
	s.write("open", "")
	up.Wait().Exits(1)
	s.Flotilla("state", "list").OK().Says("g-slow")
	s.up().OK()
	s.has("g-slow-1", "g-chained-1")
}

func TestAnotherCoordinatorTakesOver(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Lease: 3 * time.Second, Env: []string{c.env()}})
	s := newStack(t, c, fleet.Env()).with("thing old\nthing a fixed=1 +deleteBeforeReplace\nthing b needs=@a.id")
	s.up().OK()

	s.with("thing a fixed=2 +deleteBeforeReplace\nthing b needs=@a.id\nremote g comp:index:Group gate=open value=@b.id\nthing last value=@g.value")
	up := s.Start("up", "--yes")
	s.await("g-slow-1")
	checks := s.callsAbout("a") + s.callsAbout("b")
	first := fleet.Coordinators[0]
	fleet.AddCoordinator()
	first.Kill()
	s.write("open", "")
	up.Wait().OK().Says("2 replaced", "1 deleted")

	if again := s.callsAbout("a") + s.callsAbout("b") - checks; again != 0 {
		t.Errorf("the new owner made %d calls about resources that were done", again)
	}
	s.has("a-2", "b-2", "g-slow-1", "g-chained-1", "last-1")
	s.inOrder("Create g-chained ended", "Create last")
	if effects := s.effects(); len(effects) != 2*11 || slices.Contains(effects, "Update a") {
		t.Errorf("want 8 creates and 3 deletes, got %q", effects)
	}
	s.unchanged()
}

// queued is a program whose creates all wait behind that of "first", which fails once its gate opens.
func queued() string {
	program := "thing first gate=open fail=partial\nfile objects/first-1\n"
	for i := range 30 {
		program += fmt.Sprintf("thing vm%d\n", i)
	}
	return program
}

func TestNoQueuedChangeStartsAfterAFailedStep(t *testing.T) {
	const onePermit = "limit \"all\" {\n types = [\"toy:index:Thing\"]\n key = \"k\"\n}\n"
	// A limit leaves slots for the plans, so that every create is queued when the first one fails.
	t.Run("waiting for a permit", func(t *testing.T) {
		s := start(t, queued())
		s.Write("flotilla.hcl", onePermit)
		up := s.Start("up", "--yes", "--skip-preview")
		s.awaitCalls("Check", 31)
		s.write("open", "")
		up.Wait().Exits(1).Says("it did not start")
		s.has("first-1")
	})
	t.Run("waiting for a slot", func(t *testing.T) {
		var program strings.Builder
		for i := range 30 {
			fmt.Fprintf(&program, "thing vm%d gate=open fail=partial\n", i)
		}
		s := start(t, program.String())
		up := s.Start("up", "--yes", "--skip-preview", "--parallel=3")
		harness.Eventually(t, "the slots are taken", func() bool { return len(s.objects()) == 3 })
		s.write("open", "")
		up.Wait().Exits(1).Says("it did not start")
		if made := s.objects(); len(made) != 3 {
			t.Errorf("three creates were in flight at the failure, but the cloud has %v", made)
		}
	})
	t.Run("after a takeover", func(t *testing.T) {
		t.Parallel()
		c := newCloud(t)
		fleet := harness.StartFleet(t, harness.FleetOptions{Lease: 3 * time.Second, Env: []string{c.env()}})
		// The create of "slow" keeps the run open after the failure.
		s := newStack(t, c, fleet.Env()).with("thing slow value=free gate=later\nfile objects/slow-1\n" + queued())
		s.Write("flotilla.hcl", toyOnWorkers+strings.Replace(onePermit, `"k"`, `try(self.value, "k")`, 1))
		up := s.Start("up", "--yes", "--skip-preview")
		s.awaitCalls("Check", 32)
		s.write("open", "")
		up.WaitFor("errored after")
		first := fleet.Coordinators[0]
		fleet.AddCoordinator()
		first.Kill()
		s.write("later", "")
		up.Wait().Exits(1).Says("it did not start")
		s.has("first-1", "slow-1")
	})
}
