package program

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

var backendReader = &engine.Provider{Key: task.ReferenceKind, Name: task.ReferenceKind, Kind: task.ReferenceKind, Local: true, Single: true}

// referencedOutputs takes what a name leaves out from that of the run's own stack. The
// other stack may be in the user's backend, or be one that Flotilla stores.
func (b *builtins) referencedOutputs(text string) (value.Map, error) {
	name, err := record.ParseName(text, record.Name{Organization: b.stack.project.Organization, Project: b.stack.project.Name})
	if err != nil {
		return nil, err
	}
	remote, err := b.inBackend(name)
	if err != nil {
		return nil, fmt.Errorf("reading the stack %s: %w", name.Long(), err)
	}
	place, err := name.Locate(func(stored string) (engine.Snapshot, error) {
		records, err := b.work.host.ReadStack(stored)
		if records == nil {
			return engine.Snapshot{}, err
		}
		return engine.Snapshot{Revision: 1, Records: records}, err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the stack %s: %w", name.Long(), err)
	}
	stored, err := record.Load(place.Records)
	switch {
	case err != nil:
		return nil, err
	case stored.Root != nil && len(remote.Outputs) > 0:
		return nil, fmt.Errorf("the stack %s has two states, in the backend and in Flotilla; `flotilla state choose` in its folder keeps one", name.Long())
	case stored.Root != nil:
		return stored.Root.Outputs, nil
	case remote.Exists || place.Exists():
		return remote.Outputs, nil
	case place.Unclaimed:
		return nil, fmt.Errorf("there is no stack %s here. %s", name.Long(), name.ClaimAdvice())
	case b.stack.project.HasBackend:
		return nil, fmt.Errorf("unknown stack %q: the backend has none of that name", name.Long())
	}
	return nil, fmt.Errorf("there is no stack %s here; the stacks of other folders can be referred to only on a fleet, or in a backend", name.Long())
}

func (b *builtins) inBackend(name record.Name) (*task.Referenced, error) {
	if !b.stack.project.HasBackend {
		return &task.Referenced{}, nil
	}
	outcome := b.work.host.Wait(engine.Call{Provider: backendReader, Payload: []byte(name.Long())})
	if outcome.Status != engine.OK {
		return nil, cmp.Or(outcome.Diags.Err(), errors.New("the run was stopped"))
	}
	return task.Decode[task.Referenced](outcome.Data)
}
