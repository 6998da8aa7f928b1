// Package width finds out how many reads a cloud takes at once. It has only their
// latency to go by, since providers retry inside a call when they are throttled.
//
// Reads are judged in rounds of about one width. A round that is no slower than usual
// widens, by a step that grows while all goes well. A slower one narrows to the knee:
// the width at which reads of the usual latency give the throughput that there has been.
//
// A cloud may also be slow by itself. So each narrowing first rests for a round below the
// knee, where the reads cannot be in each other's way, and learns the usual latency anew.
package width

import (
	"math"
	"time"
)

const (
	narrowest = 2
	// shortestRound is the fewest reads that are judged together.
	shortestRound = 10
	// tolerance is the part by which a round may be slower than usual, beyond what chance explains.
	tolerance = 0.1
	// noise is a delay, in seconds, that a busy machine explains as well as the cloud does.
	noise = 0.02
	// A round widens by a part that grows from smallestStep to largestStep.
	smallestStep = 1.0 / 128
	middleStep   = 0.25
	largestStep  = 0.6
	stepGrowth   = 1.3
	// resting is the part of the knee that is used in the round after a narrowing.
	resting = 0.8
	// Beyond pastKnee times a knee that was met again, a slow round is not put down to chance.
	pastKnee = 1.2
	// patience is how many rounds in a row overdue reads may keep from widening.
	patience = 3
)

// Width is the number of reads that may be open. It has no clock, and is not safe for concurrent use.
type Width struct {
	limit       float64
	first, most int
	step        float64
	// knee is where the last narrowing ended, and metAgain says that the one before ended about there too.
	knee            float64
	metAgain, rests bool
	// held counts the rounds in a row that have ended with reads overdue.
	held  int
	kinds map[string]*kind
	open  map[*Read]bool
	round round
	flow  flow
	// narrowings counts them. A read that began before the last one says nothing of the present width.
	narrowings int
}

// Read is one that is open.
type Read struct {
	kind       *kind
	began      time.Time
	narrowings int
	// teaches says that its latency is taken for a usual one.
	teaches bool
}

// round sums up the reads that have ended since the last judgement.
type round struct {
	count, onTime int
	// took is what they took, and usual and variance what reads of their kinds do, in seconds.
	took, usual, variance float64
	// full says that the width was used.
	full bool
}

// flow measures throughput, for as long as the width is used. A quota lets a burst pass,
// so the span is a long one: from one narrowing to the next.
type flow struct {
	// work is the usual latency of the reads that have ended within span.
	work, span float64
	last       time.Time
}

// New returns a Width that starts at first, and never passes most.
func New(first, most int) *Width {
	return &Width{
		limit: float64(first), first: first, most: max(first, most), step: largestStep,
		kinds: map[string]*kind{}, open: map[*Read]bool{},
	}
}

// Limit is how many reads may be open now.
func (w *Width) Limit() int {
	limit := w.limit
	if w.rests {
		limit *= resting
	}
	return min(max(int(math.Round(limit)), narrowest), w.most)
}

// Cap lowers the most that the width may be, but not below its first.
func (w *Width) Cap(most int) {
	w.most = max(min(w.most, most), w.first)
	w.limit = min(w.limit, float64(w.most))
}

// Begin opens a read. Those of one kind are expected to take about as long as each other.
func (w *Width) Begin(now time.Time, name string) *Read {
	k := w.kinds[name]
	if k == nil {
		k = &kind{}
		w.kinds[name] = k
	}
	r := &Read{kind: k, began: now, narrowings: w.narrowings}
	k.begun++
	r.teaches = k.begun <= sample || w.rests && len(w.open) < w.Limit()
	w.open[r] = true
	w.round.full = w.round.full || len(w.open) >= w.Limit()
	w.flow.last = now
	return r
}

// Abandon closes a read that has got no good answer.
func (w *Width) Abandon(r *Read) { delete(w.open, r) }

// End closes a read that its provider has answered.
func (w *Width) End(now time.Time, r *Read, took time.Duration) {
	k := r.kind
	onTime := took.Seconds() <= (1+tolerance)*k.usual.mean+noise
	seconds := k.note(took.Seconds(), r.teaches)
	w.flow.work += k.usual.mean
	w.flow.span += now.Sub(w.flow.last).Seconds() * min(float64(len(w.open))/float64(w.Limit()), 1)
	w.flow.last = now
	delete(w.open, r)
	if r.narrowings != w.narrowings {
		return
	}
	w.round.count++
	if onTime {
		w.round.onTime++
	}
	w.round.took += seconds
	w.round.usual += k.usual.mean
	w.round.variance += k.usual.variance
	if w.round.count >= max(w.Limit(), shortestRound) || w.round.count%shortestRound == 0 && w.overdue(now) > 0.5 {
		w.judge(now)
		w.round = round{}
	}
}

func (w *Width) judge(now time.Time) {
	r := w.round
	count := float64(r.count)
	// The round is one sample, and the usual latency comes from another.
	chance := 2 * math.Sqrt(r.variance*(1+count/sample))
	if w.metAgain && w.limit > pastKnee*w.knee {
		chance = 0
	}
	slow := r.took-r.usual > max(tolerance*r.usual, noise*count)+chance
	overdue := w.overdue(now)
	switch {
	case w.rests && r.onTime == 0:
		w.startAfresh()
	case w.rests:
		w.rests = false
	case slow, overdue > 0.5 && len(w.open) > w.first:
		w.narrow()
	case overdue > 0.1 && w.held < patience:
		w.held++
	case r.full:
		w.widen()
	}
}

func (w *Width) narrow() {
	if w.flow.span > 0 {
		w.limit = max(min(w.limit, w.flow.work/w.flow.span), narrowest)
	}
	w.flow = flow{last: w.flow.last}
	// One slow round may be chance. Only a knee that is met again is approached with care.
	w.step = middleStep
	w.metAgain = w.limit < 1.5*w.knee
	if w.metAgain {
		w.step = smallestStep
	}
	w.knee = w.limit
	w.rests = true
	w.held = 0
	w.narrowings++
}

// startAfresh follows a rest in which every read was slow. A throttle would have let some pass.
func (w *Width) startAfresh() {
	clear(w.kinds)
	w.limit = float64(w.first)
	w.step = largestStep
	w.rests = false
}

func (w *Width) widen() {
	if w.step == largestStep {
		// Throughput is still rising so fast that the past says nothing of it.
		w.flow = flow{last: w.flow.last}
	}
	w.limit = min(w.limit*(1+w.step), float64(w.most))
	w.step = min(stepGrowth*w.step, largestStep)
}

// overdue is the part of the open reads that have taken too long already. Those that
// are throttled end last, so a round may have ended without them.
func (w *Width) overdue(now time.Time) float64 {
	late := 0
	for r := range w.open {
		if r.kind.isLate(now.Sub(r.began).Seconds()) {
			late++
		}
	}
	return float64(late) / float64(max(len(w.open), 1))
}
