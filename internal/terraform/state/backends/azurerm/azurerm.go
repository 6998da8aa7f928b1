// Package azurerm keeps states in Azure Blob Storage, and locks one with a lease on its blob.
package azurerm

import (
	"context"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/azurebucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// workspaceMark stands between the key and a workspace's name.
const workspaceMark = "env:"

type store struct {
	*azurebucket.Container
	key string
}

// Open checks the settings and finds the credentials.
func Open(ctx context.Context, v settings.Values) (backend.Backend, error) {
	s := &store{key: v.Required("key"), Container: &azurebucket.Container{Snapshots: v.Bool("snapshot", false, "ARM_SNAPSHOT")}}
	var err error
	if s.Client, err = openContainer(ctx, v); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *store) Workspaces(ctx context.Context) ([]string, error) {
	blobs, err := s.List(ctx, s.key+workspaceMark)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, b := range blobs {
		if !strings.Contains(b.Name, "/") {
			names = append(names, b.Name)
		}
	}
	return stored.Workspaces(names), nil
}

func (s *store) Open(_ context.Context, workspace string) (backend.State, error) {
	return s.state(workspace), nil
}

func (s *store) state(workspace string) *state {
	name := s.key
	if workspace != backend.DefaultWorkspace {
		name += workspaceMark + workspace
	}
	// An account with a hierarchy lists folders as blobs, so ours must not start as a workspace's name does.
	under := s.key + stored.Beside + workspace + "/"
	return &state{store: s, name: name, under: under, blob: s.Client.NewBlockBlobClient(name)}
}

func (s *store) DeleteWorkspace(ctx context.Context, workspace string) error {
	if workspace == backend.DefaultWorkspace {
		return stored.ErrDefaultStays
	}
	doomed := s.state(workspace)
	found, err := doomed.look(ctx)
	if err != nil {
		return err
	}
	// The caller may hold the lock meanwhile.
	if err := s.DeleteOn(ctx, doomed.name, azurebucket.Conditions("", found.leaseID())); err != nil {
		return err
	}
	return stored.Clear(ctx, doomed.Beside())
}

func (s *store) Close() error { return nil }
