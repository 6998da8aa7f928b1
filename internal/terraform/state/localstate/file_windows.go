package localstate

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/windows"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

func lockFile(f *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, math.MaxUint32, math.MaxUint32, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return errLocked
	}
	return err
}

func isLocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return errors.Is(lockFile(f), errLocked)
}

// replace gives the path new content atomically. Windows renames only files that
// are closed, so the lock lapses for a moment.
func (s *stateFile) replace(text []byte) error {
	_ = s.f.Close()
	return errors.Join(atomicfile.Write(s.path, text, 0o600), s.open(s.path, s.locked))
}
