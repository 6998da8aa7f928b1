package coordinator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/presence"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Coordinators keep the leases of workers that reach only NATS: the one inside a CLI,
// and any other while it is cut off from etcd.

func (t *term) enlist(from wire.Peer, e messages.Enlist) (time.Duration, error) {
	info := e.Worker
	if !messages.ValidID(info.ID) || !strings.HasPrefix(info.ID, from.ID) {
		return 0, fmt.Errorf("%q cannot be this client's worker", info.ID)
	}
	info.Peer = from
	info.Pool = messages.LocalPool
	joined, err := presence.Join(t.ctx, t.Etcd, info, t.Lease)
	if err != nil || joined {
		return t.Lease, passing(err)
	}
	return t.renew(from, messages.Renew{Worker: info.ID})
}

func (t *term) renew(from wire.Peer, r messages.Renew) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(t.ctx, 5*time.Second)
	defer cancel()
	if r.Leave {
		return 0, passing(presence.Leave(ctx, t.Etcd, from.ID, func(p wire.Peer) bool { return p == from }))
	}
	m, err := presence.Find(ctx, t.Etcd, r.Worker)
	if err == nil && m.Peer != from {
		return 0, fmt.Errorf("%q is another's worker", r.Worker)
	}
	ttl := t.Lease
	if m.Lease > 0 {
		ttl = m.Lease
	}
	if err == nil {
		err = presence.Renew(ctx, t.Etcd, m, ttl)
	}
	if errors.Is(err, presence.ErrGone) {
		return 0, nil
	}
	return ttl, passing(err)
}

// passing marks an error of etcd's as worth another try, unless etcd is full.
func passing(err error) error {
	if err == nil || state.Full(err) {
		return err
	}
	return fmt.Errorf("%w: etcd: %w", rpc.ErrUnreachable, err)
}
