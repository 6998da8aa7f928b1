// Package gcs keeps states in Google Cloud Storage. A document's version, and a lock's
// id, is the generation of its object.
package gcs

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/gcsbucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

const stateSuffix = ".tfstate"

type store struct {
	// bucket is for the state and what is beside it, and locks for the lock, which is in the clear.
	bucket, locks *gcsbucket.Bucket
	// where tells this store from Google's in an address.
	where  string
	prefix string
}

// Open checks the settings and finds the credentials.
func Open(ctx context.Context, v settings.Values) (backend.Backend, error) {
	s := &store{prefix: strings.TrimLeft(v.String("prefix"), "/")}
	if s.prefix != "" && !strings.HasSuffix(s.prefix, "/") {
		s.prefix += "/"
	}
	encryption := readEncryption(v)
	var err error
	if s.locks, s.where, err = openBucket(ctx, v); err != nil {
		return nil, err
	}
	s.bucket = &gcsbucket.Bucket{Objects: s.locks.Objects, Name: s.locks.Name, Encryption: encryption}
	return s, nil
}

func (s *store) Workspaces(ctx context.Context) ([]string, error) {
	objects, err := s.bucket.ListUpTo(ctx, s.prefix, "/")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, object := range objects {
		if name, ok := strings.CutSuffix(object.Name, stateSuffix); ok {
			names = append(names, name)
		}
	}
	return stored.Workspaces(names), nil
}

func (s *store) Open(_ context.Context, workspace string) (backend.State, error) {
	return s.state(workspace), nil
}

func (s *store) state(workspace string) *state {
	stem := path.Join(s.prefix, workspace)
	return &state{store: s, key: stem + stateSuffix, lockKey: stem + ".tflock", under: stem + stored.Beside}
}

func (s *store) DeleteWorkspace(ctx context.Context, workspace string) error {
	if workspace == backend.DefaultWorkspace {
		return stored.ErrDefaultStays
	}
	doomed := s.state(workspace)
	if err := s.bucket.Delete(ctx, doomed.key); err != nil {
		return err
	}
	return stored.Clear(ctx, doomed.Beside())
}

func (s *store) Close() error { return nil }

type state struct {
	*store
	key, lockKey, under string
}

func (s *state) Address() string { return s.bucket.URL(s.key) + s.where }

func (s *state) Beside() backend.Objects { return bucket.Folder(s.bucket, s.under) }

func (s *state) Read(ctx context.Context) (backend.Document, error) {
	return s.bucket.Get(ctx, s.key)
}

func (s *state) Write(ctx context.Context, data []byte, previous string) (string, error) {
	return s.bucket.Replace(ctx, s.key, data, previous)
}

func (s *state) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	return s.putLock(ctx, "", info)
}

// putLock writes the lock over the generation from, or where there is none.
func (s *state) putLock(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	info.Path = s.bucket.URL(s.lockKey)
	data := stored.EncodeLock(info)
	id, err := s.locks.Replace(ctx, s.lockKey, data, from)
	if !errors.Is(err, backend.ErrChanged) {
		return id, err
	}
	there, err := s.locks.Get(ctx, s.lockKey)
	switch {
	case err != nil:
		return "", err
	case there.Version == "" && from != "":
		return s.Lock(ctx, info)
	case there.Version == "":
		return "", stored.ErrLockMoved
	}
	return "", &backend.Locked{LockInfo: *holder(there)}
}

func holder(lock backend.Document) *backend.LockInfo {
	if lock.Version == "" {
		return nil
	}
	info := stored.DecodeLock(lock.Data)
	info.ID = lock.Version
	return &info
}

func (s *state) Holder(ctx context.Context) (*backend.LockInfo, error) {
	lock, err := s.locks.Get(ctx, s.lockKey)
	return holder(lock), err
}

func (s *state) TakeOver(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	return s.putLock(ctx, from, info)
}

func (s *state) Unlock(ctx context.Context, id string) error {
	if generation, err := strconv.ParseInt(id, 10, 64); err == nil && generation > 0 {
		if err := s.locks.DeleteVersion(ctx, s.lockKey, id); !errors.Is(err, backend.ErrChanged) {
			return err
		}
	}
	other, err := s.Holder(ctx)
	if other == nil {
		return err
	}
	return &backend.Locked{LockInfo: *other}
}
