// Package backend is the contract between Flotilla and the places where teams keep
// their state. It links no SDK, and knows nothing of what a state holds.
//
// A backend is dialled with the user's credentials, and only from the user's machine.
package backend

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
)

// DefaultWorkspace is the workspace of a backend that has no others.
const DefaultWorkspace = "default"

// The errors that callers tell apart. A backend wraps them.
var (
	// ErrChanged says that a condition on a write did not hold.
	ErrChanged = errors.New("something else has written there")
	// ErrDenied says that the credentials are good, but do not allow this.
	ErrDenied = errors.New("access is denied")
	// ErrNoWorkspaces comes from a backend that holds a single state.
	ErrNoWorkspaces = errors.New("the backend has no workspaces")
	// ErrNoLocks comes from Lock where the settings provide no lock.
	ErrNoLocks = errors.New("the backend has no lock")
)

// Changed is the error for a condition that did not hold.
func Changed(where string) error { return fmt.Errorf("%s: %w", where, ErrChanged) }

// Backend is one configured backend.
type Backend interface {
	// Workspaces lists those that exist, in order, with the default one if the backend has it.
	Workspaces(ctx context.Context) ([]string, error)
	// Open gives a workspace's state, which need not exist. It writes nothing.
	Open(ctx context.Context, workspace string) (State, error)
	// DeleteWorkspace deletes a workspace's state, whatever it holds.
	DeleteWorkspace(ctx context.Context, workspace string) error
	Close() error
}

// State is one workspace's document and its lock, as the team's other tools use them.
// Its methods, and those of its Objects, may be called concurrently.
type State interface {
	// Address names the stack, such as "s3://bucket/key". It holds no secret.
	Address() string
	// Read gives the document; one that does not exist has no Data and no Version.
	Read(ctx context.Context) (Document, error)
	// Write replaces the document that had the version previous, and gives the new
	// version. Where the store has conditions, another version there gives ErrChanged.
	// After any other error the write may have happened, and may be repeated.
	Write(ctx context.Context, data []byte, previous string) (version string, err error)

	// Lock takes the lock at once or fails, with a *Locked if someone has it. It gives
	// the id that Unlock and "force-unlock" take, which need not be info.ID.
	Lock(ctx context.Context, info LockInfo) (id string, err error)
	// Holder describes the lock as it is now, or gives nil if it is free. Where a
	// backend cannot be asked, it gives errors.ErrUnsupported.
	Holder(ctx context.Context) (*LockInfo, error)
	// TakeOver passes the lock from the holder with the id from to a new one, with
	// no moment between in which it is free where the store allows that. It fails
	// with a *Locked if someone else has it.
	TakeOver(ctx context.Context, from string, info LockInfo) (id string, err error)
	// Unlock frees the lock if it has that id, whoever took it.
	Unlock(ctx context.Context, id string) error

	// Beside gives room next to the document, or nil if the backend has none.
	Beside() Objects
	Close() error
}

// ShortAddress keeps an address within what may name a stack.
func ShortAddress(address string) string {
	const longest = 200
	if len(address) <= longest {
		return address
	}
	sum := sha256.Sum256([]byte(address))
	return fmt.Sprintf("%s...%x", strings.ToValidUTF8(address[:longest-20], ""), sum[:8])
}

// Document is a state as it is stored.
type Document struct {
	Data    []byte
	Version string
}

// Objects is a flat set of small objects that no other tool reads or lists as a workspace.
// Every method gives ErrDenied if the credentials reach only the state and its lock.
type Objects interface {
	// Create writes an object, or gives ErrChanged if there is one of that name.
	Create(ctx context.Context, name string, data []byte) error
	// Read gives fs.ErrNotExist for an object that is not there.
	Read(ctx context.Context, name string) ([]byte, error)
	// List gives all objects, in the order of their names.
	List(ctx context.Context) ([]Object, error)
	// Delete removes objects; one that is not there is no error.
	Delete(ctx context.Context, names ...string) error
}

// Object is one entry of a listing.
type Object struct {
	Name string
	// Age is the time since it was written, by the store's own clock.
	Age time.Duration
}

// LockInfo is OpenTofu's description of a lock. It compares locks by their
// encoding, so these are all the fields, in its order.
type LockInfo struct {
	ID        string
	Operation string
	Info      string
	Who       string
	Version   string
	Created   time.Time
	Path      string
}

// Locked is the error for a lock that someone has. Its ID is the one that Unlock takes.
type Locked struct{ LockInfo }

func (l *Locked) Error() string {
	return fmt.Sprintf("the state is locked by %s, for %s, since %s (lock ID %s)", l.Who, l.Operation, l.Created.Format(time.RFC3339), l.ID)
}
