// Package http keeps a state behind a REST endpoint. The protocol has no workspaces,
// no conditions, and no way to ask who has the lock but to request it.
package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// Open checks the settings. It sends nothing.
func Open(_ context.Context, v settings.Values) (backend.Backend, error) {
	v.Required("address", "TF_HTTP_ADDRESS")
	b := &server{
		client: newClient(v),
		update: newEndpoint(v, "address", "update_method", http.MethodPost),
		lock:   newEndpoint(v, "lock_address", "lock_method", "LOCK"),
		unlock: newEndpoint(v, "unlock_address", "unlock_method", "UNLOCK"),
	}
	if err := v.Err(); err != nil {
		return nil, err
	}
	return b, nil
}

type server struct {
	*client
	update, lock, unlock endpoint
}

func (s *server) Workspaces(context.Context) ([]string, error) { return nil, backend.ErrNoWorkspaces }

func (s *server) DeleteWorkspace(context.Context, string) error { return backend.ErrNoWorkspaces }

func (s *server) Open(_ context.Context, workspace string) (backend.State, error) {
	if workspace != backend.DefaultWorkspace {
		return nil, fmt.Errorf("the workspace %q cannot be used: %w", workspace, backend.ErrNoWorkspaces)
	}
	return &state{server: s}, nil
}

func (s *server) Close() error {
	s.http.CloseIdleConnections()
	return nil
}

type state struct {
	*server
	mu sync.Mutex
	// held is the lock that we took; its ID is empty if there is none.
	held backend.LockInfo
}

// Address has only a digest of the query, which may both choose the state and hold a secret.
func (s *state) Address() string {
	address := redact(s.update.url)
	if query := s.update.url.RawQuery; query != "" {
		address += "#" + stored.Sum([]byte(query))[:12]
	}
	return address
}

func (s *state) Beside() backend.Objects { return nil }

func (s *state) Read(ctx context.Context) (backend.Document, error) {
	answer, err := s.send(ctx, endpoint{http.MethodGet, s.update.url}, nil)
	switch {
	case err != nil:
		return backend.Document{}, err
	case answer.status == http.StatusNoContent, answer.status == http.StatusNotFound:
		return backend.Document{}, nil
	case answer.status != http.StatusOK:
		return backend.Document{}, answer.refusal()
	}
	return backend.Document{Data: answer.body, Version: stored.Sum(answer.body)}, nil
}

// Write leaves it to the server to refuse a lock's id that is no longer good.
func (s *state) Write(ctx context.Context, data []byte, _ string) (string, error) {
	update := s.update
	if id := s.lockHeld().ID; id != "" {
		query := update.url.Query()
		query.Set("ID", id)
		update.url = new(*update.url)
		update.url.RawQuery = query.Encode()
	}
	answer, err := s.send(ctx, update, data)
	if err != nil {
		return "", err
	}
	switch answer.status {
	case http.StatusOK, http.StatusCreated, http.StatusNoContent:
		return stored.Sum(data), nil
	case http.StatusConflict, http.StatusLocked:
		if holder := stored.DecodeLock(answer.body); holder.ID != stored.UnknownLock {
			return "", &backend.Locked{LockInfo: holder}
		}
	}
	return "", answer.refusal()
}

func (s *state) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	if s.lock.url == nil {
		return "", backend.ErrNoLocks
	}
	answer, err := s.send(ctx, s.lock, stored.EncodeLock(info))
	if err != nil {
		return "", err
	}
	switch answer.status {
	case http.StatusOK:
	case http.StatusConflict, http.StatusLocked:
		// The holder is ourselves if the answer to an earlier try was lost.
		if holder := stored.DecodeLock(answer.body); holder.ID != info.ID {
			return "", &backend.Locked{LockInfo: holder}
		}
	default:
		return "", answer.refusal()
	}
	s.hold(info)
	return info.ID, nil
}

func (s *state) Holder(context.Context) (*backend.LockInfo, error) { return nil, errors.ErrUnsupported }

// TakeOver asks first who has the lock, since not every server checks the id that unlocks it.
func (s *state) TakeOver(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	id, err := s.Lock(ctx, info)
	if locked, ok := errors.AsType[*backend.Locked](err); !ok || locked.ID != from {
		return id, err
	}
	if err := s.Unlock(ctx, from); err != nil {
		return "", err
	}
	return s.Lock(ctx, info)
}

func (s *state) Unlock(ctx context.Context, id string) error {
	if s.unlock.url == nil {
		if s.lock.url != nil && s.lockHeld().ID != id {
			return errors.New(`the http backend has no "unlock_address"`)
		}
		return nil
	}
	info := s.lockHeld()
	ours := info.ID == id
	if !ours {
		info = backend.LockInfo{ID: id}
	}
	answer, err := s.send(ctx, s.unlock, stored.EncodeLock(info))
	if err != nil {
		return err
	}
	switch answer.status {
	case http.StatusOK:
	case http.StatusConflict, http.StatusLocked:
		return &backend.Locked{LockInfo: stored.DecodeLock(answer.body)}
	default:
		return answer.refusal()
	}
	if ours {
		s.hold(backend.LockInfo{})
	}
	return nil
}

func (s *state) hold(info backend.LockInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = info
}

func (s *state) lockHeld() backend.LockInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held
}

func redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
