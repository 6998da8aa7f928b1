package cloud

// The server gives a lock no id: "force-unlock" takes the workspace's name. It does keep
// a reason, so ours is the lock's description. Where a server shows the reason, that tells
// our lock from one that a colleague took with the same token.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

const reasonPrefix = "Locked by Flotilla: "

// state is one workspace. A document's version is the id of its state version.
type state struct {
	*organization
	workspace string

	mu sync.Mutex
	// reason is that of the lock that we took, or empty.
	reason string
	// last is the latest document that we read or wrote.
	last header
}

// header is what the server checks a new document against.
type header struct {
	Lineage string
	Serial  int64
	Outputs map[string]struct {
		Sensitive bool            `json:"sensitive"`
		Value     json.RawMessage `json:"value"`
		Type      json.RawMessage `json:"type"`
	}
}

// workspace has the lock's reason, which the SDK's type lacks.
type workspace struct {
	ID            string   `jsonapi:"primary,workspaces"`
	ExecutionMode string   `jsonapi:"attr,execution-mode"`
	Locked        bool     `jsonapi:"attr,locked"`
	Reason        string   `jsonapi:"attr,locked-reason"`
	Tags          []string `jsonapi:"attr,tag-names"`
}

func (s *state) lockID() string { return s.name + "/" + s.workspace }

func (s *state) Address() string { return "cloud://" + s.host + "/" + s.lockID() }

func (s *state) Beside() backend.Objects { return nil }

func (s *state) explain(err error) error {
	if err == nil {
		return nil
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // a download's URL is a secret
	}
	return fmt.Errorf("%s: %w", s.Address(), err)
}

// look gives nil if there is no such workspace.
func (s *state) look(ctx context.Context) (*workspace, error) {
	request, err := s.client.NewRequest(http.MethodGet, "organizations/"+url.PathEscape(s.name)+"/workspaces/"+url.PathEscape(s.workspace), nil)
	if err != nil {
		return nil, err
	}
	found := &workspace{}
	err = request.Do(ctx, found)
	if errors.Is(err, tfe.ErrResourceNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return found, nil
}

// ensure makes the workspace if it is missing, and gives it the tags of the settings.
func (s *state) ensure(ctx context.Context) (*workspace, error) {
	found, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	if found == nil {
		// Someone else may make it at the same moment.
		failure := s.create(ctx, s.workspace)
		if found, err = s.look(ctx); found == nil {
			return nil, s.explain(fmt.Errorf("the workspace is missing and cannot be made: %w", cmp.Or(failure, err, tfe.ErrResourceNotFound)))
		}
	}
	if missing := s.tagsBut(found.Tags); missing != nil {
		err = s.client.Workspaces.AddTags(ctx, found.ID, tfe.WorkspaceAddTagsOptions{Tags: missing})
	}
	return found, s.explain(err)
}

// current gives an empty version if there is none.
func (s *state) current(ctx context.Context, w *workspace) (*tfe.StateVersion, error) {
	version, err := s.client.StateVersions.ReadCurrent(ctx, w.ID)
	if errors.Is(err, tfe.ErrResourceNotFound) {
		return &tfe.StateVersion{}, nil
	}
	return version, s.explain(err)
}

func (s *state) Read(ctx context.Context) (backend.Document, error) {
	found, err := s.look(ctx)
	if found == nil {
		return backend.Document{}, err
	}
	version, err := s.current(ctx, found)
	if err != nil || version.ID == "" {
		return backend.Document{}, err
	}
	data, err := s.client.StateVersions.Download(ctx, version.DownloadURL)
	if err != nil {
		return backend.Document{}, s.explain(err)
	}
	var read header
	_ = json.Unmarshal(data, &read) // our caller says what is wrong with it
	s.note(read)
	return backend.Document{Data: data, Version: version.ID}, nil
}

func (s *state) Write(ctx context.Context, data []byte, previous string) (string, error) {
	var next header
	if err := json.Unmarshal(data, &next); err != nil {
		return "", s.explain(err)
	}
	found, err := s.ensure(ctx)
	if err != nil {
		return "", err
	}
	if s.isAnothers(found) {
		return "", &backend.Locked{LockInfo: *s.describe(found)}
	}
	version, err := s.current(ctx, found)
	if err != nil {
		return "", err
	}
	if version.ID != previous {
		// The answer to an earlier try may have been lost.
		there, err := s.Read(ctx)
		if err != nil || bytes.Equal(there.Data, data) {
			return there.Version, err
		}
		return "", backend.Changed(s.Address())
	}
	outputs := []byte("{}")
	if next.Outputs != nil {
		outputs, _ = json.Marshal(next.Outputs) // it has just been decoded
	}
	// The state goes in the request itself. A separate upload could be cut off, and leave a version that keeps the lock from being freed.
	written, err := s.client.StateVersions.Create(ctx, found.ID, tfe.StateVersionCreateOptions{
		Lineage: &next.Lineage, Serial: &next.Serial, MD5: new(stored.Sum(data)),
		State:            new(base64.StdEncoding.EncodeToString(data)),
		JSONStateOutputs: new(base64.StdEncoding.EncodeToString(outputs)),
		Force:            new(previous != "" && !s.follows(next)),
	})
	if err != nil {
		return "", s.explain(err)
	}
	s.note(next)
	return written.ID, nil
}

func (s *state) note(document header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = header{Lineage: document.Lineage, Serial: document.Serial}
}

// follows is false for a document that a user pushes by force over the one that was read.
func (s *state) follows(next header) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last.Lineage == "" || next.Lineage == s.last.Lineage && next.Serial > s.last.Serial
}

// isAnothers reports whether the workspace is known to have a lock that we did not take.
func (s *state) isAnothers(w *workspace) bool {
	ours := s.ourReason()
	return w.Locked && (ours == "" || w.Reason != "" && w.Reason != ours)
}

func (s *state) describe(w *workspace) *backend.LockInfo {
	if w == nil || !w.Locked {
		return nil
	}
	info := backend.LockInfo{Info: w.Reason}
	if encoded, ok := strings.CutPrefix(w.Reason, reasonPrefix); ok {
		info = stored.DecodeLock([]byte(encoded))
	}
	info.ID = s.lockID()
	return &info
}

func (s *state) Holder(ctx context.Context) (*backend.LockInfo, error) {
	found, err := s.look(ctx)
	holder := s.describe(found)
	// All locks have one name, so whoever asks whether it still has its own must see another's by its id.
	if holder != nil && s.ourReason() != "" && s.isAnothers(found) {
		holder.ID += " (taken again)"
	}
	return holder, err
}

func (s *state) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	found, err := s.ensure(ctx)
	if err != nil {
		return "", err
	}
	info.Path = ""
	reason := reasonPrefix + string(stored.EncodeLock(info))
	if _, failure := s.client.Workspaces.Lock(ctx, found.ID, tfe.WorkspaceLockOptions{Reason: &reason}); failure != nil {
		found, _ = s.look(ctx) // without it, the failure is the one to tell
		if found == nil || !found.Locked {
			return "", s.explain(failure)
		}
		if found.Reason != reason {
			return "", &backend.Locked{LockInfo: *s.describe(found)}
		}
	}
	s.hold(reason)
	return s.lockID(), nil
}

// TakeOver is not possible, since one holder's lock cannot be told from the next one's by its id.
func (s *state) TakeOver(context.Context, string, backend.LockInfo) (string, error) {
	return "", errors.ErrUnsupported
}

func (s *state) Unlock(ctx context.Context, id string) error {
	found, err := s.look(ctx)
	switch {
	case err != nil:
		return err
	case found == nil || !found.Locked:
	case id != s.lockID() || s.ourReason() != "" && s.isAnothers(found):
		return &backend.Locked{LockInfo: *s.describe(found)}
	case s.ourReason() == "":
		_, err = s.client.Workspaces.ForceUnlock(ctx, found.ID)
	default:
		rule := retry.Rule{If: retry.On(tfe.ErrWorkspaceLockedStateVersionStillPending), Pause: time.Second, Tries: 30}
		err = rule.Do(ctx, func() error {
			_, err := s.client.Workspaces.Unlock(ctx, found.ID)
			return err
		})
	}
	if err != nil && !errors.Is(err, tfe.ErrWorkspaceNotLocked) {
		return s.explain(err)
	}
	s.hold("")
	return nil
}

func (s *state) hold(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reason = reason
}

func (s *state) ourReason() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reason
}
