package sched

import (
	"container/heap"
	"math"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched/width"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// A fetch is a read that asks a cloud. Fetches are not held to a seat's number of calls:
// they pass through a lane, whose width follows the cloud's latency.
//
// All configurations of one provider share a lane, since nothing tells which of them share
// a quota. They get equal parts of it, so that those which do not are all kept busy.

const (
	// widestLane bounds a lane in a run that sets no parallelism.
	widestLane = 256
	// calmDown is how long a fetch that has failed in a widened lane waits for its second try.
	calmDown = time.Second
)

type lane struct {
	providerType, pool string
	first              int
	width              *width.Width
	shares             []*share
	// admitted counts the fetches that have left their share's queue, and have not ended.
	admitted int
	// doubts counts the calls that have one.
	doubts int
}

// share has a lane's fetches through the providers that are configured alike.
type share struct {
	lane     *lane
	settings string
	waiting  queue
	admitted int
}

// fetch is an attempt's place in its lane.
type fetch struct {
	share *share
	read  *width.Read
	// room is the lane's when the attempt began.
	room int
}

// doubt is kept by a call that has failed in a widened lane. Some providers do not retry
// when they are throttled, so the lane is as narrow as at first until the call is made again.
type doubt struct {
	lane *lane
	room int
}

func (l *lane) room() int {
	if l.doubts > 0 {
		return min(l.width.Limit(), l.first)
	}
	return l.width.Limit()
}

// mustJoinLane leaves out local providers, whose every call may be a process on the user's machine.
func (u *unit) mustJoinLane() bool {
	c := u.calls[0]
	return c.Fetches && !c.Harmless && !c.Provider.Local && u.share == nil
}

func (s *Scheduler) holdForLane(u *unit) {
	heap.Push(&s.laneOf(u.provider.spec).shareOf(u.provider.spec).waiting, u)
	s.waiting++
}

func (s *Scheduler) laneOf(spec *Provider) *lane {
	for _, l := range s.lanes {
		if l.providerType == spec.Type && l.pool == spec.Pool {
			return l
		}
	}
	first := messages.CallsPerSeat * max(spec.Processes, 1)
	most := widestLane
	if s.cfg.Parallelism > 0 {
		first = s.cfg.Parallelism
		most = s.cfg.Parallelism
	}
	l := &lane{providerType: spec.Type, pool: spec.Pool, first: first, width: width.New(first, most)}
	s.lanes = append(s.lanes, l)
	return l
}

func (l *lane) shareOf(spec *Provider) *share {
	for _, sh := range l.shares {
		if sh.settings == spec.Settings {
			return sh
		}
	}
	sh := &share{lane: l, settings: spec.Settings}
	l.shares = append(l.shares, sh)
	return sh
}

// admitFetches queues for a slot as many fetches as their lanes have room for.
func (s *Scheduler) admitFetches() {
	for _, l := range s.lanes {
		l.shares = slices.DeleteFunc(l.shares, func(sh *share) bool { return len(sh.waiting)+sh.admitted == 0 })
		for l.admitted < l.room() {
			sh := l.nextShare()
			if sh == nil {
				break
			}
			u := heap.Pop(&sh.waiting).(*unit)
			s.waiting--
			u.share = sh
			sh.count(1)
			s.queueForSlot(u)
		}
	}
}

// nextShare returns the one that has the fewest admitted, of those that wait.
func (l *lane) nextShare() (next *share) {
	for _, sh := range l.shares {
		if len(sh.waiting) > 0 && (next == nil || sh.admitted < next.admitted) {
			next = sh
		}
	}
	return next
}

func (sh *share) count(n int) {
	sh.admitted += n
	sh.lane.admitted += n
}

// leaveLane gives up the place of a unit that will not start now.
func (u *unit) leaveLane() {
	if u.share != nil {
		u.share.count(-1)
		u.share = nil
	}
}

func (s *Scheduler) beginFetch(u *unit) *fetch {
	if u.share == nil {
		return nil
	}
	l, c := u.share.lane, u.calls[0]
	// A data source may have the name of a resource type.
	return &fetch{share: u.share, read: l.width.Begin(s.now, string(c.Action)+" "+c.Type), room: l.room()}
}

// endFetch tells an attempt's lane how long it took. done is nil if the worker did not answer.
func (s *Scheduler) endFetch(a *attempt, done *messages.Done) {
	f := a.fetch
	if f == nil {
		return
	}
	f.share.count(-1)
	if w := f.share.lane.width; done != nil && done.Result.Status == engine.OK {
		w.End(s.now, f.read, done.Took)
	} else {
		w.Abandon(f.read)
	}
}

// mayBlameWidth reports whether a failed attempt is to be made again in a narrower lane.
func (a *attempt) mayBlameWidth() bool {
	return a.fetch != nil && a.fetch.room > a.fetch.share.lane.first && a.members[0].call.doubt == nil
}

func (a *attempt) blameWidth() {
	c, l := a.members[0].call, a.fetch.share.lane
	c.doubt = &doubt{lane: l, room: a.fetch.room}
	// The whole lane waits for the answer.
	c.Priority = math.MaxInt
	l.doubts++
}

// resolve takes the status of the call's last try. If that went well, the width was to blame.
func (d *doubt) resolve(status engine.Status) {
	d.lane.doubts--
	if status == engine.OK {
		d.lane.width.Cap(d.room / 2)
	}
}

// skipFetches ends the calls that wait for a lane.
func (s *Scheduler) skipFetches() {
	for _, l := range s.lanes {
		for _, sh := range l.shares {
			for len(sh.waiting) > 0 {
				s.waiting--
				s.drop(heap.Pop(&sh.waiting).(*unit), s.skip)
			}
		}
	}
}
