//go:build realtools && linux

package chaos

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// The folder and the store of an embedded run are on a small file system, which fills up while
// six creates are in flight.
func TestAFullDisk(t *testing.T) {
	const inside = "CHAOS_OWN_MOUNTS"
	if os.Getenv(inside) == "" {
		cmd := exec.Command("unshare", "--map-root-user", "--mount", os.Args[0], "-test.v", "-test.run=^TestAFullDisk$")
		cmd.Env = append(os.Environ(), inside+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	for name, spare := range map[string]int64{"nearly": 8 << 20, "wholly": 0} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, nil)
			moveToSmallDisk(t, tr.Project)
			hold, _ := tr.startHeld()
			filler := fill(t, filepath.Dir(tr.Dir), spare)
			hold.Release()
			tr.apply.Wait().Exits(1).Says("disk")
			tr.Flotilla("apply", "-auto-approve").Exits(1)
			if err := os.Remove(filler); err != nil {
				t.Fatal(err)
			}
			pending := tr.audit()
			if made := len(tr.cloud.Objects()); made == objects || spare > 0 && len(pending) > 0 {
				t.Errorf("%d objects were made, and %v are pending", made, pending)
			}
			tr.finish(pending)
		})
	}
}

func moveToSmallDisk(t *testing.T, p *harness.Project) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=48m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	p.Exec("cp", "-a", p.Dir, filepath.Join(disk, "project")).OK()
	p.Dir = filepath.Join(disk, "project")
	p.Env = append(p.Env, "FLOTILLA_STATE_DIR="+filepath.Join(disk, "state"))
}

// fill makes a file that leaves spare bytes free, and returns its path.
func fill(t *testing.T, disk string, spare int64) string {
	f, err := os.Create(filepath.Join(disk, "filler"))
	if err != nil {
		t.Fatal(err)
	}
	var size int64
	for block := make([]byte, 1<<20); err == nil; {
		var n int
		n, err = f.Write(block)
		size += int64(n)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	if err := errors.Join(f.Truncate(size-spare), f.Close()); err != nil {
		t.Fatal(err)
	}
	return f.Name()
}
