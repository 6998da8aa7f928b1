// Package gcs keeps states in Google Cloud Storage. A document's version, and a lock's
// id, is the generation of its object.
package gcs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

const stateSuffix = ".tfstate"

type store struct {
	*bucket
	prefix string
	// encryption is for the state and what is beside it. The lock is in the clear.
	encryption encryption
}

// Open checks the settings and finds the credentials.
func Open(ctx context.Context, v settings.Values) (backend.Backend, error) {
	s := &store{prefix: strings.TrimLeft(v.String("prefix"), "/"), encryption: readEncryption(v)}
	if s.prefix != "" && !strings.HasSuffix(s.prefix, "/") {
		s.prefix += "/"
	}
	var err error
	if s.bucket, err = openBucket(ctx, v); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *store) Workspaces(ctx context.Context) ([]string, error) {
	objects, err := s.list(ctx, s.prefix, "/")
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
	if err := s.delete(ctx, doomed.key, ""); err != nil {
		return err
	}
	return stored.Clear(ctx, doomed.Beside())
}

func (s *store) Close() error { return nil }

type state struct {
	*store
	key, lockKey, under string
}

func (s *state) Address() string { return s.url(s.key) + s.where }

func (s *state) Beside() backend.Objects { return beside{s} }

func (s *state) Read(ctx context.Context) (backend.Document, error) {
	return s.get(ctx, s.key, s.encryption)
}

func (s *state) Write(ctx context.Context, data []byte, previous string) (string, error) {
	written, err := s.put(ctx, s.key, data, previous, s.encryption)
	if !errors.Is(err, backend.ErrChanged) {
		return written, err
	}
	// The answer to an earlier try may have been lost.
	there, readErr := s.Read(ctx)
	if readErr != nil {
		return "", readErr
	}
	if there.Version == "" || !bytes.Equal(there.Data, data) {
		return "", err
	}
	return there.Version, nil
}

func (s *state) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	return s.putLock(ctx, "", info)
}

// putLock writes the lock over the generation from, or where there is none.
func (s *state) putLock(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	info.Path = s.url(s.lockKey)
	data := stored.EncodeLock(info)
	id, err := s.put(ctx, s.lockKey, data, from, encryption{})
	if !errors.Is(err, backend.ErrChanged) {
		return id, err
	}
	there, err := s.get(ctx, s.lockKey, encryption{})
	switch {
	case err != nil:
		return "", err
	case there.Version == "" && from != "":
		return s.Lock(ctx, info)
	case there.Version == "":
		return "", stored.ErrLockMoved
	case bytes.Equal(there.Data, data):
		return there.Version, nil // an earlier try's answer was lost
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
	lock, err := s.get(ctx, s.lockKey, encryption{})
	return holder(lock), err
}

func (s *state) TakeOver(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	return s.putLock(ctx, from, info)
}

func (s *state) Unlock(ctx context.Context, id string) error {
	if generation, err := strconv.ParseInt(id, 10, 64); err == nil && generation > 0 {
		if err := s.delete(ctx, s.lockKey, id); !errors.Is(err, backend.ErrChanged) {
			return err
		}
	}
	other, err := s.Holder(ctx)
	if other == nil {
		return err
	}
	return &backend.Locked{LockInfo: *other}
}

type beside struct{ state *state }

func (b beside) Create(ctx context.Context, name string, data []byte) error {
	_, err := b.state.put(ctx, b.state.under+name, data, "", b.state.encryption)
	return err
}

func (b beside) Read(ctx context.Context, name string) ([]byte, error) {
	object, err := b.state.get(ctx, b.state.under+name, b.state.encryption)
	if err == nil && object.Version == "" {
		err = fmt.Errorf("%s: %w", b.state.url(b.state.under+name), fs.ErrNotExist)
	}
	return object.Data, err
}

func (b beside) List(ctx context.Context) ([]backend.Object, error) {
	return b.state.list(ctx, b.state.under, "")
}

func (b beside) Delete(ctx context.Context, names ...string) error {
	return stored.DeleteEach(ctx, names, func(ctx context.Context, name string) error {
		return b.state.delete(ctx, b.state.under+name, "")
	})
}
