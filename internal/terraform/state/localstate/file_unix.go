//go:build unix

package localstate

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func lockFile(f *os.File) error {
	err := unix.FcntlFlock(f.Fd(), setLock, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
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
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(f.Fd(), getLock, &lock) == nil && lock.Type != unix.F_UNLCK
}

// replace gives the path new content atomically. A plain rename would strand an
// OpenTofu that has the file open and waits for its lock: it would go on to read
// and write a file that has no name. So a copy stands in while the file itself
// is rewritten, and then the file takes its name back.
func (s *stateFile) replace(text []byte) error {
	standIn, err := stage(s.path, text)
	if err != nil {
		return err
	}
	if s.locked {
		_ = lockFile(standIn) // Nobody else knows this file yet.
	}
	aside := standIn.Name() + ".aside"
	linked := s.inPlace() && os.Link(s.path, aside) == nil
	defer func() { _ = os.Remove(aside) }()
	if err := os.Rename(standIn.Name(), s.path); err != nil {
		_ = standIn.Close()
		_ = os.Remove(standIn.Name())
		return err
	}
	syncDir(s.path)
	s.made = false
	spare := standIn
	if !linked || overwrite(s.f, text) != nil || os.Rename(aside, s.path) != nil {
		s.f, spare = standIn, s.f
	}
	syncDir(s.path)
	_ = spare.Close()
	return nil
}

// stage writes text to a new file beside path.
func stage(path string, text []byte) (*os.File, error) {
	f, err := os.CreateTemp(filepath.Dir(path), stagedPrefix(path))
	if err != nil {
		return nil, err
	}
	if err := overwrite(f, text); err != nil {
		_ = f.Close()
		_ = os.Remove(f.Name())
		return nil, err
	}
	return f, nil
}

func overwrite(f *os.File, text []byte) error {
	if _, err := f.WriteAt(text, 0); err != nil {
		return err
	}
	if err := f.Truncate(int64(len(text))); err != nil {
		return err
	}
	return f.Sync()
}

// syncDir makes a rename durable, on the systems that can.
func syncDir(path string) {
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}
