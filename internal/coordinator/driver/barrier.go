package driver

import (
	"fmt"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
)

// barrier keeps etcd up to date with the children of one session. One write is under
// way at a time, and what the program says meanwhile joins the next.
type barrier struct {
	driver  *Driver
	session string

	// added and done are the children that etcd has not been told of.
	added, done []string
	writing     bool
	// open holds the children by whether they are unfinished, so that etcd is asked
	// to wait only when it is expected to agree.
	open       map[string]bool
	unfinished int
	waiters    []waiter
	// lost is the error of a barrier that could not be written.
	lost string
}

type waiter struct {
	id    uint64
	since time.Time
}

func (d *Driver) openBarrier(session string) {
	if d.barriers[session] == nil {
		d.barriers[session] = &barrier{driver: d, session: session, open: map[string]bool{}}
	}
}

func (b *barrier) step(id uint64, s host.BarrierStep) {
	unfinished, known := b.open[s.Child]
	switch {
	case s.Op == host.BarrierWait:
		b.waiters = append(b.waiters, waiter{id: id, since: b.driver.now})
	case s.Op == host.BarrierDone:
		if unfinished {
			b.unfinished--
		}
		b.open[s.Child] = false
		b.done = append(b.done, s.Child)
	case !known:
		b.unfinished++
		b.open[s.Child] = true
		b.added = append(b.added, s.Child)
	}
	b.write()
}

// name is the barrier's in etcd, where each owner has its own. A child that an earlier
// owner left unfinished may not be heard of again until a wait has ended, so no wait
// may depend on it.
func (b *barrier) name() string { return fmt.Sprint(b.driver.cfg.Epoch, "/", b.session) }

func (b *barrier) write() {
	if b.lost != "" {
		b.answerWaiters()
		return
	}
	closing := len(b.waiters) > 0 && b.unfinished == 0
	if b.writing || !closing && len(b.added)+len(b.done) == 0 {
		return
	}
	write := &BarrierWrite{Name: b.name(), Add: b.added, Done: b.done, Wait: closing}
	b.added = nil
	b.done = nil
	b.writing = true
	b.driver.errand(Errand{Barrier: write}, func(result Result) {
		b.writing = false
		b.lost = result.Error
		// A child that came during the wait opens the barrier again.
		if closing && b.unfinished == 0 && len(b.added) == 0 {
			b.answerWaiters()
		}
		b.write()
	})
}

func (b *barrier) answerWaiters() {
	for _, w := range b.waiters {
		if observer := b.driver.cfg.Observer; observer != nil {
			observer.Barrier(b.session, w.since, b.lost != "")
		}
		b.driver.reply(host.Reply{ID: w.id, Error: b.lost})
	}
	b.waiters = nil
}
