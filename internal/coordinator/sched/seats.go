package sched

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

type worker struct {
	messages.Worker
	// silent says that it has been Away for a while, and lost that its providers have stopped.
	silent, lost bool
	// absences counts its goings and comings.
	absences int
	// used says that the worker has heard of the run.
	used bool
	// busy counts the slots that this run holds.
	busy   int
	orders *messages.Orders
}

type provider struct {
	key string
	// spec is nil while the provider is known only from an adopted attempt.
	spec  *Provider
	seats []*seat
	queue queue
	// unannounced wait for the mirror, and briefEnds says how soon slots come free.
	unannounced queue
	briefEnds   []time.Time
	looks       looks
	// starved is since when the provider's pool has had no worker.
	starved time.Time
}

type seat struct {
	provider *provider
	index    int
	worker   *worker
	// busy counts the attempts that hold a slot, and fetches those of them that a lane has admitted.
	busy, fetches int
	// sessions counts the attempts that hold no slot: sessions and looks.
	sessions int
	looks    int
	// counted says that the seat is in the Occupancy.
	counted bool
}

func (st *seat) id() string { return st.provider.key + "#" + strconv.Itoa(st.index) }

// Occupancy counts the seats that a coordinator's runs have on each worker. The
// zero value is ready, and it is safe for concurrent use.
type Occupancy struct {
	mu    sync.Mutex
	seats map[string]int
}

// pick returns the first of the least occupied workers, and counts a seat on it if told to.
func (o *Occupancy) pick(workers []*worker, count bool) *worker {
	o.mu.Lock()
	defer o.mu.Unlock()
	best := slices.MinFunc(workers, func(a, b *worker) int { return o.seats[a.ID] - o.seats[b.ID] })
	if count {
		if o.seats == nil {
			o.seats = map[string]int{}
		}
		o.seats[best.ID]++
	}
	return best
}

func (o *Occupancy) leave(worker string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.seats[worker]--; o.seats[worker] == 0 {
		delete(o.seats, worker)
	}
}

// WorkerUp adds a worker, or takes note that it has begun to drain, is away or is back.
func (s *Scheduler) WorkerUp(now time.Time, info messages.Worker) {
	s.now = now
	w, known := s.workers[info.ID]
	if !known {
		w = &worker{Worker: info}
		w.Away = false
		s.workers[info.ID] = w
		// A random place in the roster keeps coordinators from all preferring one worker.
		s.roster = slices.Insert(s.roster, s.cfg.Rand.IntN(len(s.roster)+1), w)
	}
	w.Draining = w.Draining || info.Draining
	s.setAway(w, info.Away)
}

// Release ends the seats of a provider that has no call outstanding.
func (s *Scheduler) Release(key string) {
	if p, ok := s.providers[key]; ok {
		s.unseat(p, func(st *seat) bool { return st.busy == 0 && st.sessions == 0 })
	}
}

// Vacate takes the run's seats out of the Occupancy. It is called when this
// owner stops, for whatever reason.
func (s *Scheduler) Vacate() {
	for _, p := range s.providers {
		for _, st := range p.seats {
			s.uncount(st)
		}
	}
}

func (s *Scheduler) uncount(st *seat) {
	if st.counted {
		st.counted = false
		s.cfg.Occupancy.leave(st.worker.ID)
	}
}

func (s *Scheduler) unseat(p *provider, gone func(*seat) bool) {
	p.seats = slices.DeleteFunc(p.seats, func(st *seat) bool {
		if !gone(st) {
			return false
		}
		s.uncount(st)
		orders := s.ordersFor(st.worker)
		orders.Release = append(orders.Release, st.id())
		return true
	})
}

func (s *Scheduler) provider(spec *Provider) *provider {
	p := s.providerByKey(spec.Key)
	p.spec = spec
	return p
}

func (s *Scheduler) providerByKey(key string) *provider {
	p, ok := s.providers[key]
	if !ok {
		p = &provider{key: key}
		s.providers[key] = p
	}
	return p
}

// serves reports whether a worker takes a pool's calls, now or when it is back.
func (s *Scheduler) serves(w *worker, pool string) bool {
	switch {
	case w.lost || w.Draining:
		return false
	case pool == messages.LocalPool || s.cfg.AllLocal:
		return w.Peer == s.cfg.Client
	default:
		return w.Pool == pool
	}
}

// seatFor returns the least busy seat that has room, placing a new one where the
// provider may have more. A session needs no room, and a fetch only its worker's.
func (s *Scheduler) seatFor(p *provider, u *unit) *seat {
	session := u.slotless()
	// A seat on a draining or silent worker moves only when it is idle, so that a provider
	// never has more processes at work than the policy gives it.
	s.unseat(p, func(st *seat) bool {
		return st.worker.lost || (st.worker.Draining || st.worker.silent) && st.busy == 0 && st.sessions == 0
	})
	limit := messages.CallsPerSeat
	if s.cfg.Parallelism > 0 {
		limit = s.cfg.Parallelism
	}
	var best *seat
	for _, st := range p.seats {
		usable := !st.worker.Away && (!st.worker.Draining || st.sessions > st.looks)
		roomOnSeat := u.share != nil || st.busy-st.fetches < limit
		room := session || roomOnSeat && st.worker.busy < st.worker.Slots
		if usable && room && (best == nil || st.busy+st.sessions < best.busy+best.sessions) {
			best = st
		}
	}
	if len(p.seats) < p.spec.Processes && (best == nil || best.busy+best.sessions > 0) {
		if st := s.place(p, session); st != nil {
			return st
		}
	}
	return best
}

// place adds a seat on one of the workers that have the fewest of the provider's.
func (s *Scheduler) place(p *provider, session bool) *seat {
	var candidates []*worker
	fewest := len(p.seats)
	for _, w := range s.roster {
		if !s.serves(w, p.spec.Pool) || w.Away || !session && w.busy >= w.Slots {
			continue
		}
		n := 0
		for _, st := range p.seats {
			if st.worker == w {
				n++
			}
		}
		if n < fewest {
			fewest, candidates = n, nil
		}
		if n == fewest {
			candidates = append(candidates, w)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	// Single seats serve schemas and programs, and would skew the count of real work.
	st := &seat{provider: p, counted: !p.spec.Single}
	st.worker = s.cfg.Occupancy.pick(candidates, st.counted)
	for slices.ContainsFunc(p.seats, func(other *seat) bool { return other.index == st.index }) {
		st.index++
	}
	p.seats = append(p.seats, st)
	return st
}
