package diy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
)

// A lock is a file with a random name in the stack's folder of locks. Whoever wants it
// writes a file, lists the folder, and withdraws if there is another. A lock's id is its file's name.

// lockFile is Pulumi's, with a field of our own that Pulumi passes over.
type lockFile struct {
	PID       int               `json:"pid"`
	Username  string            `json:"username"`
	Hostname  string            `json:"hostname"`
	Timestamp time.Time         `json:"timestamp"`
	Flotilla  *backend.LockInfo `json:"flotilla,omitempty"`
}

func (s *Stack) locksPrefix() string { return s.Prefix + locksDir + s.qualified + "/" }

func (s *Stack) lockIDs(ctx context.Context) ([]string, error) {
	objects, err := s.Bucket.List(ctx, s.locksPrefix())
	var ids []string
	for _, object := range objects {
		if !strings.Contains(object.Name, "/") {
			ids = append(ids, object.Name)
		}
	}
	return ids, err
}

// describeLock describes the first of some locks that is still there, or gives nil.
func (s *Stack) describeLock(ctx context.Context, ids []string) (*backend.LockInfo, error) {
	for _, id := range ids {
		object, err := s.Bucket.Get(ctx, s.locksPrefix()+id)
		if err != nil {
			return nil, err
		}
		if object.Version == "" {
			continue
		}
		var file lockFile
		_ = json.Unmarshal(object.Data, &file) // one that is damaged is a lock all the same
		info := cmp.Or(file.Flotilla, &backend.LockInfo{Created: file.Timestamp})
		info.ID = id
		info.Who = fmt.Sprintf("%s@%s (pid %d)", file.Username, file.Hostname, file.PID)
		info.Path = s.Bucket.URL(s.locksPrefix() + id)
		return info, nil
	}
	return nil, nil
}

// Holder gives our own lock if it is there, since any other is then about to be withdrawn.
func (s *Stack) Holder(ctx context.Context) (*backend.LockInfo, error) {
	ids, err := s.lockIDs(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	own := s.lockID
	s.mu.Unlock()
	if slices.Contains(ids, own) {
		return &backend.LockInfo{ID: own}, nil
	}
	return s.describeLock(ctx, ids)
}

// checkFree gives a *backend.Locked if there is a lock other than those named.
func (s *Stack) checkFree(ctx context.Context, except ...string) error {
	ids, err := s.lockIDs(ctx)
	if err != nil {
		return err
	}
	other, err := s.describeLock(ctx, slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(except, id) }))
	if other == nil {
		return err
	}
	return &backend.Locked{LockInfo: *other}
}

// Lock takes the lock.
func (s *Stack) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	id := info.ID + ".json"
	// A try whose answer was lost may have left our file.
	if err := s.checkFree(ctx, id); err != nil {
		return "", errors.Join(err, s.Unlock(ctx, id))
	}
	return s.TakeOver(ctx, "", info)
}

// TakeOver writes our file before it deletes the other's, so that the stack is never free.
func (s *Stack) TakeOver(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	id := info.ID + ".json"
	at := strings.LastIndex(info.Who, "@")
	data, err := json.Marshal(lockFile{PID: os.Getpid(), Username: info.Who[:max(at, 0)], Hostname: info.Who[at+1:], Timestamp: info.Created, Flotilla: &info})
	if err == nil {
		err = s.Bucket.Put(ctx, s.locksPrefix()+id, data)
	}
	if err == nil && from != "" {
		err = s.Unlock(ctx, from)
	}
	if err == nil {
		err = s.checkFree(ctx, id)
	}
	if err != nil {
		return "", errors.Join(err, s.Unlock(context.WithoutCancel(ctx), id))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lockID = id
	return id, nil
}

// Unlock deletes one lock.
func (s *Stack) Unlock(ctx context.Context, id string) error {
	return s.Bucket.Delete(ctx, s.locksPrefix()+id)
}

// Cancel deletes every lock, as `pulumi cancel` does.
func (s *Stack) Cancel(ctx context.Context) error {
	ids, err := s.lockIDs(ctx)
	if err != nil {
		return err
	}
	return bucket.DeleteEach(ctx, ids, s.Unlock)
}

// Holding gives the options under which a holder keeps to Pulumi's ways.
func (s *Stack) Holding(o holder.Options) holder.Options {
	o.KeepsPending = true
	o.Unlock = "flotilla stack unlock " + s.Name.Stack
	o.Locked = func(lock backend.LockInfo, beats bool) error {
		next := "If you are sure that it has ended, free the stack with:\n  " + o.Unlock
		if beats {
			next = "It is a Flotilla command. If that has died, the lock is taken over once it has been silent for a minute, and nothing is lost."
		}
		// The SDKs know a busy stack by the summary's words.
		return diag.Errorf("the stack is currently locked by "+lock.Who, "%s was made at %s. Wait for its holder to end, as with -lock-timeout. %s",
			lock.Path, lock.Created.UTC().Format(time.RFC3339), next).Err()
	}
	return o
}
