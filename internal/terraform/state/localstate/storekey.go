package localstate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

// A store has a copy of the state, so its key is encrypted as the state is. One folder may have
// several keys: one for each workspace, or a new one that another tool has brought in. A command
// that can open none of the folder's stores gets a further one, which starts from the state.

// withKey moves on to the store that the cipher opens, or else to one whose key is not encrypted.
func (l Location) withKey() (Location, error) {
	candidates := []Location{l}
	for n := 1; candidates[n-1].Store.Exists(); n++ {
		next := l
		next.Store = l.Store.Further(n)
		candidates = append(candidates, next)
	}
	if i := slices.IndexFunc(candidates, Location.unfinished); i >= 0 {
		return candidates[i].insist()
	}
	for _, c := range candidates {
		if opened, err := c.unlock(); err == nil && opened.Store.Key != "" {
			return opened, nil
		}
	}
	// The last one has not been made, and so has no key at all.
	return candidates[slices.IndexFunc(candidates, func(c Location) bool { return !c.Store.KeyIsEncrypted() })], nil
}

// unfinished reports whether the store may know of objects that the file does not.
func (l Location) unfinished() bool {
	m, _, _ := l.readMarker()
	_, onLoan, _ := l.readNote()
	return m.Open || m.Agreed.Pending != "" || onLoan
}

func (l Location) insist() (Location, error) {
	opened, err := l.unlock()
	if err != nil {
		return l, append(diag.FromError(err), diag.Errorf("The results of an earlier run cannot be read",
			"%s may know of objects that %s lacks, from a run that was interrupted or has left pending creates. Give the keys of that run, "+
				"if need be in a fallback block. To do without those results, move that folder away.", l.Store.Dir, l.Name())...).Err()
	}
	return opened, nil
}

// unlock gives the store its key, if that is encrypted.
func (l Location) unlock() (Location, error) {
	if !l.Store.KeyIsEncrypted() {
		return l, nil
	}
	encrypted, err := os.ReadFile(l.Store.Path(statedir.EncryptedKeyName))
	if err != nil {
		return l, err
	}
	key, outdated, err := l.Cipher.Decrypt("The key of Flotilla's own copy of the state", encrypted)
	l.Store.Key = string(key)
	l.keyOutdated = outdated
	return l, err
}

// ProtectStore stores the key as the cipher would now store the state, which must be stored so already.
// The embedded fleet must be open.
func (l *Location) ProtectStore() error {
	// An estate's store is not this state's to lock away.
	if l.loan.own != nil {
		return nil
	}
	if err := l.storeKey(); err != nil {
		return fmt.Errorf("encrypting the key of %s: %w", l.Store.Dir, err)
	}
	return nil
}

func (l *Location) storeKey() error {
	now := l.Store.Path(statedir.EncryptedKeyName)
	former := l.Store.Path(statedir.KeyName)
	switch {
	case l.keyOutdated && !l.Cipher.Encrypts():
		now, former = former, now
	case l.keyOutdated:
	case !l.Cipher.Encrypts() || l.Store.Key != "":
		return nil
	default:
		key, err := os.ReadFile(former)
		// A key that the user gives is in no file.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		l.Store.Key = string(key)
	}
	stored, err := l.Cipher.Encrypt([]byte(l.Store.Key))
	if err != nil {
		return err
	}
	if err := atomicfile.Write(now, stored, 0o600); err != nil {
		return err
	}
	l.keyOutdated = false
	return os.RemoveAll(former)
}
