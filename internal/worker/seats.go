package worker

import (
	"context"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// seatTurn is how long a busy seat may keep its place while others wait for one.
const seatTurn = 10 * time.Second

type seatKey struct{ run, id string }

type seat struct {
	engine.Seat
	key  seatKey
	site *site
	// opened is closed when Seat or err is set.
	opened chan struct{}
	err    error
	// closed is closed when the seat's process has ended.
	closed chan struct{}

	since time.Time
	users int
	// pinned marks a seat that has run a session, whose state cannot be made again.
	pinned bool
	// retired marks a seat that takes no new jobs and closes when it is idle.
	retired bool
}

// seatPool holds the worker's seats. At its limit, an idle seat is closed to make
// room, and opened again when it is next needed.
type seatPool struct {
	limit int

	mu    sync.Mutex
	seats map[seatKey]*seat
	// open holds retired seats too, until their processes have ended.
	open map[*seat]bool
	// changed is closed and replaced when a seat has become idle or has closed.
	changed chan struct{}
}

func newSeatPool(limit int) *seatPool {
	return &seatPool{limit: limit, seats: map[seatKey]*seat{}, open: map[*seat]bool{}, changed: make(chan struct{})}
}

func (p *seatPool) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.open)
}

// acquire returns an open seat, which the caller must leave.
func (p *seatPool) acquire(ctx context.Context, site *site, spec messages.Seat, session bool) (*seat, error) {
	for fresh := false; ; {
		s, made, wait := p.claim(site, spec, session)
		if s != nil {
			fresh, wait = fresh || made, s.opened
		}
		var recheck <-chan time.Time
		if s == nil {
			recheck = time.After(seatTurn)
		}
		select {
		case <-ctx.Done():
			if s != nil {
				p.leave(s)
			}
			return nil, ctx.Err()
		case <-recheck:
		case <-wait:
		}
		switch {
		case s == nil:
			continue
		case s.err != nil:
			p.leave(s)
			return nil, s.err
		case fresh || s.Alive():
			// A process that dies at once is left to fail the job, not started for ever.
			return s, nil
		}
		p.mu.Lock()
		p.retire(s)
		p.mu.Unlock()
		p.leave(s)
	}
}

// claim returns the seat with one more user, or what to wait for if there is no room.
func (p *seatPool) claim(site *site, spec messages.Seat, session bool) (s *seat, made bool, wait chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := seatKey{site.run, spec.ID}
	if s = p.seats[key]; s == nil {
		if !session && !p.makeRoom(key) {
			return nil, false, p.changed
		}
		leaving := p.leaving(site)
		s = &seat{key: key, site: site, opened: make(chan struct{}), closed: make(chan struct{}), since: time.Now()}
		made = true
		p.seats[key], p.open[s] = s, true
		go func() {
			defer close(s.opened)
			// A provider may hold a port or a lock that its successor will want.
			for _, closed := range leaving {
				<-closed
			}
			s.Seat, s.err = site.open(spec)
		}()
	}
	s.users++
	s.pinned = s.pinned || session
	return s, made, nil
}

// leaving lists the ends of a site's seats that are closing now.
func (p *seatPool) leaving(site *site) (ends []<-chan struct{}) {
	for s := range p.open {
		if s.site == site && s.retired && s.users == 0 {
			ends = append(ends, s.closed)
		}
	}
	return ends
}

// makeRoom reports whether a seat may open now, and if not begins to free a place.
func (p *seatPool) makeRoom(key seatKey) bool {
	if p.limit == 0 {
		return true
	}
	var victim *seat
	counted, leaving, predecessor := 0, false, false
	for s := range p.open {
		if s.pinned {
			continue
		}
		counted++
		leaving, predecessor = leaving || s.retired, predecessor || s.key == key
		if victim == nil || s.users == 0 && victim.users > 0 || (s.users == 0) == (victim.users == 0) && s.since.Before(victim.since) {
			victim = s
		}
	}
	if counted >= p.limit && !leaving && (victim.users == 0 || time.Since(victim.since) > seatTurn) {
		p.retire(victim)
	}
	return counted < p.limit && !predecessor
}

func (p *seatPool) leave(s *seat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.users--; s.users == 0 && s.retired {
		go p.close(s)
	} else if s.users == 0 && p.limit > 0 {
		p.notify()
	}
}

func (p *seatPool) release(run, id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.seats[seatKey{run, id}]; s != nil {
		p.retire(s)
	}
}

func (p *seatPool) retire(s *seat) {
	if s.retired {
		return
	}
	s.retired = true
	delete(p.seats, s.key)
	if s.users == 0 {
		go p.close(s)
	}
}

func (p *seatPool) close(s *seat) {
	if <-s.opened; s.err == nil {
		s.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, s)
	close(s.closed)
	p.notify()
}

func (p *seatPool) notify() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// closeSite returns when all of a site's seats have closed.
func (p *seatPool) closeSite(site *site) {
	for {
		p.mu.Lock()
		left, changed := false, p.changed
		for s := range p.open {
			if s.site == site {
				left = true
				p.retire(s)
			}
		}
		p.mu.Unlock()
		if !left {
			return
		}
		<-changed
	}
}
