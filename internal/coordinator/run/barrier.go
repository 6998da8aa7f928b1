package run

import (
	"errors"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/lease"
)

// barrier implements engine.Barrier on a lease.Barrier. What the program says
// while a write is under way joins the next.
type barrier struct {
	host    *host
	session string
	etcd    *lease.Barrier

	added, done []string
	writing     bool
	// open holds the children by whether they are unfinished, so that etcd is
	// asked only when it is expected to agree.
	open       map[string]bool
	unfinished int
	waiters    []func(error)
	err        error
}

func (h *host) Barrier(session string) engine.Barrier {
	if h.barriers[session] == nil {
		shared := h.r.shared
		prefix := state.BarriersPrefix + h.r.info.ID + "/" + shared.Store.Name(session) + "/"
		h.barriers[session] = &barrier{
			host: h, session: session, open: map[string]bool{},
			etcd: lease.NewBarrier(shared.Etcd, prefix, messages.WorkersPrefix+h.sessions[session]),
		}
	}
	return h.barriers[session]
}

func (b *barrier) Add(child string) {
	if _, known := b.open[child]; !known {
		b.open[child], b.added = true, append(b.added, child)
		b.unfinished++
		b.write()
	}
}

func (b *barrier) Done(child string) {
	if b.open[child] {
		b.unfinished--
	}
	b.open[child], b.done = false, append(b.done, child)
	b.write()
}

func (b *barrier) Wait(done func(error)) {
	h, from := b.host, time.Now()
	h.owed++
	b.waiters = append(b.waiters, func(err error) {
		h.owed--
		h.trace.Barrier(b.session, from, err != nil)
		done(err)
	})
	b.write()
}

func (b *barrier) write() {
	closing := len(b.waiters) > 0 && (b.unfinished == 0 || b.err != nil)
	if b.writing || !closing && len(b.added)+len(b.done) == 0 {
		return
	}
	added, done, err, ctx := b.added, b.done, b.err, b.host.r.ctx
	b.added, b.done, b.writing = nil, nil, true
	b.host.background(func() error {
		if err == nil && len(added) > 0 {
			err = b.etcd.Add(ctx, added...)
		}
		if err == nil && len(done) > 0 {
			err = b.etcd.Done(ctx, done...)
		}
		if err == nil && closing {
			err = b.etcd.Wait(ctx)
		}
		if errors.Is(err, lease.ErrLost) {
			return nil
		}
		return err
	}, func() {
		b.writing, b.err = false, err
		if err != nil || closing && b.unfinished == 0 && len(b.added) == 0 {
			waiters := b.waiters
			b.waiters = nil
			for _, waiter := range waiters {
				waiter(err)
			}
		}
		b.write()
	})
}
