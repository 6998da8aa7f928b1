package chaos

import (
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func TestASupersededLateResultIsReportedAndNotWritten(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, startRig(t, 1, 1))
	hold := tr.cloud.HoldAnswer(simcloud.Match{Op: simcloud.Create, Name: "sim_thing.first"})
	apply := tr.Start("apply", "-auto-approve")
	mend := tr.rig.cables[tr.rig.Worker(hold.Wait(t, 1)[0].PPID)].cut()
	t.Cleanup(mend)
	hold.Release()
	apply.Wait().Exits(1).Says("sim_thing.first", "state resolve")

	tr.Flotilla("apply", "-auto-approve").Exits(1).Says("sim_thing.first")
	if made := tr.cloud.Objects(); len(made) != 1 {
		t.Fatalf("a pending create was repeated, or its dependents were made: %v", made)
	}
	tr.Flotilla("state", "resolve", "sim_thing.first", "-retry").OK()
	tr.Flotilla("apply", "-auto-approve").OK()
	mend()
	tr.rig.Coordinators[0].WaitFor("superseded")
	tr.Flotilla("apply", "-auto-approve", "-lock-timeout=1m").OK().Says("late result", "sim_thing.first-1")
	tr.Flotilla("state", "show", "sim_thing.first").OK().Says("sim_thing.first-2")
	tr.Flotilla("plan").OK().Omits("late result")
}

func TestALostUpdateIsReadAndTriedAgain(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, startRig(t, 1, 1))
	tr.Flotilla("apply", "-auto-approve").OK()
	tr.Edit("main.tf", `join(",",`, `join(";",`)
	tr.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Update}, Mode: simcloud.CrashBefore, Times: 1})
	tr.Flotilla("apply", "-auto-approve").OK().Says("outcome is unknown")
	tr.Flotilla("plan", "-detailed-exitcode").OK()

	hold := tr.cloud.HoldAnswer(simcloud.Match{Op: simcloud.Delete, Name: "sim_thing.last"})
	destroy := tr.Start("destroy", "-auto-approve")
	tr.rig.Worker(hold.Wait(t, 1)[0].PPID).Kill()
	hold.Release()
	destroy.Wait().OK()
	if left, stored := tr.cloud.Objects(), tr.storedIDs(); len(left)+len(stored) > 0 {
		t.Errorf("left in the cloud: %v; in the state: %v", left, stored)
	}
}

func TestADetachedRunIsTakenOverAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, startRig(t, 2, 1))
	tr.Write("note.txt", "kept with the run")
	tr.Write("file.tf", `resource "sim_file" "note" {
  name   = "note"
  source = "note.txt"
  value  = "${sim_thing.a[0].id} ${file("note.txt")}"
}`)
	first := tr.cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "sim_thing.first"})
	limited := tr.cloud.Hold(simcloud.Match{Op: simcloud.Create, Parent: tr.stack})
	tr.Flotilla("apply", "-auto-approve", "-detach").OK().Says("flotilla attach")
	first.Wait(t, 1)
	id := tr.run().ID
	tr.Flotilla("apply", "-auto-approve").Exits(1).Says(id)

	tr.rig.RestartNATSEmpty()
	tr.rig.waitReady()
	tr.owner().Kill()
	first.Release()
	limited.Wait(t, 2)
	harness.Eventually(t, "the file to be read", func() bool { return strings.Contains(tr.Flotilla("state", "pull").OK().Stdout, "kept with the run") })
	tr.Flotilla("locks").OK().Says("parent", "sim_thing.b[")

	tr.Flotilla("cancel", id).OK()
	limited.Release()
	tr.Flotilla("attach", id).Exits(1)
	tr.Flotilla("locks").OK().Omits("sim_thing.b[")
	if pending, made := tr.audit(), tr.cloud.Ledger().Matching(simcloud.Match{Parent: tr.stack}); len(pending) > 0 || len(made) != 2 || tr.run().Status != "cancelled" {
		t.Errorf("the run is %s, with %v pending and these calls after it:\n%s", tr.run().Status, pending, made)
	}
}

func TestAVanishedCLIFreesItsStack(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, startRig(t, 1, 1))
	asking := tr.Start("apply")
	asking.WaitFor("Enter a value")
	asking.Kill()
	harness.Eventually(t, "the run to end", func() bool { return tr.run().Status == "failed" })
	if made := tr.cloud.Objects(); len(made) > 0 {
		t.Fatalf("made without approval: %v", made)
	}
	tr.finish(nil)
}

func TestAnApprovalSurvivesATakeover(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, startRig(t, 2, 1))
	asking := tr.Start("apply")
	asking.WaitFor("Enter a value")
	tr.owner().Kill()
	if _, err := asking.Stdin.Write([]byte("yes\n")); err != nil {
		t.Fatal(err)
	}
	if out := asking.Wait().OK().Stdout; strings.Count(out, "Enter a value") != 1 || strings.Count(out, "Plan: ") != 1 {
		t.Errorf("the plan or the question came twice:\n%s", out)
	}
	tr.finish(tr.audit())
}
