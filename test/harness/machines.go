package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// usersRoot holds every folder that belongs to a simulated user. Workers cannot see into it.
var usersRoot = filepath.Join(os.TempDir(), fmt.Sprint("flotilla-test-users-", os.Getuid()))

// UserDir makes a temporary folder on the user's machine. One from t.TempDir is
// seen by workers too, as a shared disk would be.
func UserDir(t testing.TB) string {
	t.Helper()
	check(t, os.MkdirAll(usersRoot, 0o755))
	dir, err := os.MkdirTemp(usersRoot, "")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

// blindfold is a command that runs the arguments after it, under the same process
// id, with an empty folder in place of usersRoot.
var blindfold = []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs none "$0" && exec "$@"`, usersRoot}

var canBlindfold = sync.OnceValue(func() bool {
	return os.MkdirAll(usersRoot, 0o755) == nil && exec.Command(blindfold[0], append(blindfold[1:], "true")...).Run() == nil
})

// NeedBlindWorkers skips a test on a system without mount namespaces, where workers
// see the user's folders. The full suite requires them.
func NeedBlindWorkers(t testing.TB) {
	t.Helper()
	switch {
	case canBlindfold():
	case realTools:
		t.Fatal("this system cannot hide folders from a worker")
	default:
		t.Skip("this system cannot hide folders from a worker")
	}
}

// Store returns the folder that holds the embedded fleet's data for the project.
func (p *Project) Store() string {
	p.t.Helper()
	stores, err := filepath.Glob(filepath.Join(p.Home, ".local", "state", "flotilla", "stores", "*"))
	if err != nil || len(stores) != 1 {
		p.t.Fatalf("want one store, found %v; error %v", stores, err)
	}
	return stores[0]
}
