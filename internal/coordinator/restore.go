package coordinator

import (
	"context"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// noticeRestore must come before a run is begun or taken over. A coordinator's lease is
// in a snapshot too, so a term may well outlast a restore.
func (t *term) noticeRestore(ctx context.Context) error {
	if t.Embedded {
		return nil
	}
	restored, err := t.Store.NoticeRestore(ctx)
	if err != nil {
		return fmt.Errorf("looking whether etcd has been restored: %w", err)
	}
	if restored {
		t.Log.Warn("etcd has been restored from a snapshot; no stack that it keeps is changed until it has been checked")
	}
	return nil
}

// refuseUnchecked keeps a run from making again what a restored etcd has forgotten.
// A stack in a backend has forgotten nothing.
func (t *term) refuseUnchecked(request engine.Request) error {
	if err := t.noticeRestore(t.ctx); err != nil {
		return err
	}
	if t.Embedded || !request.Changes || request.Checking {
		return nil
	}
	for _, part := range request.Parts {
		if part.Mirrored {
			continue
		}
		if err := t.Store.MustBeChecked(t.ctx, part.Stack); err != nil {
			return err
		}
	}
	if len(request.Parts) > 0 || request.Mirror != nil {
		return nil
	}
	return t.Store.MustBeChecked(t.ctx, request.Stack)
}
