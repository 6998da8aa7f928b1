// Package stored has what the backends store and remove in the same way.
package stored

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// Beside ends the name of the folder that holds the objects beside a state.
const Beside = ".flotilla/"

// UnknownLock is the id of a lock that does not say what its id is, so that it can still be forced.
const UnknownLock = "unknown"

var (
	// ErrDefaultStays is the answer to deleting the default workspace.
	ErrDefaultStays = errors.New("the default workspace cannot be deleted")
	// ErrLockMoved says that the lock changed hands while we asked for it. It is worth asking again.
	ErrLockMoved = errors.New("the lock changed hands meanwhile; try again")
)

// EncodeLock gives a lock's description, byte for byte as OpenTofu would encode it again.
func EncodeLock(info backend.LockInfo) []byte {
	info.Created = info.Created.UTC()
	data, _ := json.Marshal(info) // it holds only strings and a time of our own
	return data
}

// DecodeLock reads a lock's description. One that is damaged is a lock all the same.
func DecodeLock(data []byte) backend.LockInfo {
	var info backend.LockInfo
	if json.Unmarshal(data, &info) != nil || info.ID == "" {
		info.ID = UnknownLock
	}
	return info
}

// Sum is the MD5 of a document in hex, which is the version where a store has no better.
// An empty document has none.
func Sum(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}

// Workspaces puts names in order after the default workspace.
func Workspaces(names []string) []string {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name == backend.DefaultWorkspace })
	slices.Sort(names)
	return slices.Insert(names, 0, backend.DefaultWorkspace)
}

// Clear deletes all objects beside a state that is being deleted, so that a later
// workspace of that name inherits no journal.
func Clear(ctx context.Context, beside backend.Objects) error {
	objects, err := beside.List(ctx)
	if errors.Is(err, backend.ErrDenied) {
		return nil
	}
	if err != nil {
		return err
	}
	var names []string
	for _, object := range objects {
		names = append(names, object.Name)
	}
	return beside.Delete(ctx, names...)
}
