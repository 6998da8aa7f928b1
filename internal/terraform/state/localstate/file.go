package localstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

const lockRetry = 200 * time.Millisecond

var errLocked = errors.New("the file is locked")

// stateFile is a state file that is open and, unless the user said not to,
// locked as OpenTofu locks it.
type stateFile struct {
	f *os.File
	// path has its links resolved.
	path     string
	infoPath string
	locked   bool
	// made says that the file was created only to be locked.
	made bool
}

// lockInfo is what OpenTofu shows of the holder of a lock.
type lockInfo struct {
	ID, Operation, Info, Who, Version string
	Created                           time.Time
	Path                              string
}

func openFile(ctx context.Context, l Location, o Options) (*stateFile, error) {
	if err := os.MkdirAll(filepath.Dir(l.Path), 0o755); err != nil {
		return nil, err
	}
	s := &stateFile{infoPath: filepath.Join(filepath.Dir(l.Path), "."+filepath.Base(l.Path)+".lock.info")}
	rule := retry.Rule{If: retry.On(errLocked), Pause: lockRetry, Until: time.Now().Add(o.LockTimeout)}
	err := rule.Do(ctx, func() error { return s.open(l.Path, !o.NoLock) })
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if errors.Is(err, errLocked) {
		return nil, diag.Errorf("Error acquiring the state lock",
			"%s is locked by %s. The lock ends with that process. Try again, or wait for it with -lock-timeout=DURATION.", l.Name(), s.holder()).Err()
	}
	if err != nil {
		return nil, diag.Errorf("Failed to open the state file", "%v", err).Err()
	}
	if s.locked {
		s.announce(l.Name(), o.Operation)
	}
	return s, nil
}

func (s *stateFile) open(path string, lock bool) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	s.made = errors.Is(err, fs.ErrNotExist)
	if s.f, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	if lock {
		err = lockFile(s.f)
	}
	if err == nil {
		s.path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		_ = s.f.Close()
		return err
	}
	s.locked = lock
	return nil
}

func (s *stateFile) announce(name, operation string) {
	who, _ := os.Hostname()
	if u, err := user.Current(); err == nil {
		who = u.Username + "@" + who
	}
	text, _ := json.Marshal(lockInfo{
		ID: uuid.NewString(), Operation: "flotilla " + operation, Info: fmt.Sprintf("process %d", os.Getpid()),
		Who: who, Version: tfstate.LanguageVersion, Created: time.Now().UTC(), Path: name,
	})
	// The lock holds without this courtesy.
	_ = os.WriteFile(s.infoPath, text, 0o600)
}

func (s *stateFile) holder() string {
	var info lockInfo
	if text, err := os.ReadFile(s.infoPath); err != nil || json.Unmarshal(text, &info) != nil {
		return "another process"
	}
	return fmt.Sprintf("%s (%s, since %s)", info.Who, info.Operation, info.Created.Format(time.RFC3339))
}

func (s *stateFile) read() ([]byte, error) {
	if !s.inPlace() {
		text, err := os.ReadFile(s.path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return text, err
	}
	info, err := s.f.Stat()
	if err != nil {
		return nil, err
	}
	text := make([]byte, info.Size())
	n, err := s.f.ReadAt(text, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return text[:n], err
}

// inPlace reports whether the path still leads to the open file.
func (s *stateFile) inPlace() bool {
	named, err := os.Stat(s.path)
	held, heldErr := s.f.Stat()
	return err == nil && heldErr == nil && os.SameFile(named, held)
}

// stagedPrefix begins the names of the files that stand in for a state file.
func stagedPrefix(path string) string { return "." + filepath.Base(path) + ".staged-" }

// sweep removes the copies of the state that a crash has left beside it.
func (s *stateFile) sweep() {
	dir := filepath.Dir(s.path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagedPrefix(s.path)) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func (s *stateFile) close() error {
	if s.locked {
		_ = os.Remove(s.infoPath)
	}
	info, err := s.f.Stat()
	if err == nil && s.made && info.Size() == 0 && s.inPlace() && os.Remove(s.path) != nil {
		// Windows removes only a file that is closed.
		defer func() { _ = os.Remove(s.path) }()
	}
	return s.f.Close()
}
