package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// saveDisk copies etcd's disk, and returns what puts it back and tells the fleet. test/farm
// has the restore of a snapshot, which a fleet notices by itself.
func (r *rig) saveDisk(t *testing.T) (restore func()) {
	etcd := r.Etcd[0]
	data, saved := filepath.Join(etcd.Dir, "data"), t.TempDir()
	copyDisk := func(from, to string) {
		etcd.Terminate()
		etcd.Wait()
		if err := os.RemoveAll(to); err != nil {
			t.Fatal(err)
		}
		if err := os.CopyFS(to, os.DirFS(from)); err != nil {
			t.Fatal(err)
		}
		etcd.Restart()
	}
	copyDisk(data, saved)
	r.waitReady()
	return func() {
		daemons := slices.Concat(r.Workers, r.Coordinators)
		for _, d := range daemons {
			d.Terminate()
			d.Wait()
		}
		copyDisk(saved, data)
		r.upkeep(t, "-restored").Says("state check")
		for _, d := range daemons {
			d.Restart()
		}
	}
}

func (r *rig) upkeep(t *testing.T, flag string) harness.Result {
	c := r.Coordinators[0]
	return harness.Start(t, c.Dir, c.Env, harness.Binary(t, harness.Coordinator), "-http-addr=", flag).Wait().OK()
}

// forget takes a snapshot when only the first object exists, applies the rest, and restores the snapshot.
func (tr *trial) forget() {
	tr.cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "sim_thing.a*"}, Mode: simcloud.Refuse})
	tr.Flotilla("apply", "-auto-approve").Exits(1)
	tr.cloud.Heal()
	restore := tr.rig.saveDisk(tr.t)
	tr.Flotilla("apply", "-auto-approve").OK()
	restore()
	tr.Flotilla("apply", "-auto-approve").Exits(1).Says("restored", "flotilla state check")
}

func TestARestoredStackFindsWhatItHasForgotten(t *testing.T) {
	t.Parallel()
	for name, newStack := range map[string]func(*testing.T, *rig) *trial{"terraform": newTrial, "pulumi": newPulumiTrial} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newStack(t, startRig(t, 1, 1)).letFind()
			tr.forget()
			tr.Flotilla("state", "check").Exits(1).Says("sim_thing.last", "stays unchecked")
			tr.Flotilla("apply", "-auto-approve").Exits(1).Says("flotilla state check")
			tr.Flotilla("state", "check", "-adopt=false").OK().Says("0 found", "13 pending")
			tr.Flotilla("apply", "-auto-approve").Exits(1).Says("13 pending creates")
			tr.Flotilla("state", "check", "-adopt").OK().Says("13 found", "0 pending")
			tr.finish(nil)
			if updates := tr.cloud.Ledger().Matching(simcloud.Match{Op: simcloud.Update}); len(updates) > 0 {
				t.Errorf("objects that needed no change were updated:\n%s", updates)
			}
		})
	}
}

func TestWhatARestoredStackCannotLookForIsPending(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, startRig(t, 1, 1))
	tr.forget()
	tr.Flotilla("state", "check").OK().Says("0 found", "13 pending")
	tr.Flotilla("state", "pending").OK().Says("before the fleet was restored", `name = "sim_thing.a[0]"`)
	tr.finish(tr.audit())

	// The fleet cannot tell a new stack from one that it has forgotten.
	fresh := newTrial(t, tr.rig)
	fresh.Flotilla("apply", "-auto-approve").Exits(1).Says("flotilla state check")
	tr.rig.upkeep(t, "-admit-new-stacks")
	fresh.finish(nil)
}
