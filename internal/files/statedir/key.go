package statedir

import (
	"os"
	"path/filepath"
	"strconv"
)

// A store keeps its key in one of these files, unless the user gives one.
const (
	KeyName = "key"
	// EncryptedKeyName is for a state that is itself encrypted. Whoever can read that sets Store.Key.
	EncryptedKeyName = "key.encrypted"
)

const furtherName = "further"

// Path gives a file of the store.
func (s Store) Path(name string) string { return filepath.Join(s.Dir, name) }

// KeyIsEncrypted reports whether the store cannot be opened without Key.
func (s Store) KeyIsEncrypted() bool {
	if _, err := os.Stat(s.Path(EncryptedKeyName)); err != nil {
		return false
	}
	_, err := os.Stat(s.Path(KeyName))
	return err != nil
}

// Further gives the place's store number n, from 1, for those who cannot open the ones before it.
func (s Store) Further(n int) Store {
	return Store{Dir: filepath.Join(s.Dir, furtherName, strconv.Itoa(n)), place: s.place}
}

// Unencrypted gives the first of the place's stores that can be opened without Key.
func (s Store) Unencrypted() Store {
	found := s
	for n := 1; found.KeyIsEncrypted(); n++ {
		found = s.Further(n)
	}
	return found
}

// IsFurther reports whether Further has given the store.
func (s Store) IsFurther() bool { return filepath.Base(filepath.Dir(s.Dir)) == furtherName }
