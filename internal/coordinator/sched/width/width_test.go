package width

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// cloud is a model on a virtual clock, in seconds.
type cloud struct {
	reads, kinds int
	// latency is that of the nth read, when so many are open.
	latency func(random *rand.Rand, nth, open int) float64
	// A read that finds no token is tried again after a backoff that doubles.
	quota, burst, backoff float64
}

type outcome struct{ took, throttles, peak float64 }

func (c cloud) run(w *Width, limit func() int, seed uint64) (o outcome) {
	type flight struct {
		read       *Read
		nth, tries int
		began, due float64
		served     bool
	}
	random := rand.New(rand.NewPCG(seed, 1))
	clock := func() time.Time { return time.Unix(0, int64(o.took*1e9)) }
	tokens := c.burst
	var open []*flight
	for next := 0; next < c.reads || len(open) > 0; {
		for ; next < c.reads && len(open) < limit(); next++ {
			kind := fmt.Sprint(next * max(c.kinds, 1) / c.reads)
			open = append(open, &flight{read: w.Begin(clock(), kind), nth: next, began: o.took, due: o.took + 0.004*random.Float64()})
		}
		o.peak = max(o.peak, float64(len(open)))
		f := slices.MinFunc(open, func(a, b *flight) int { return cmp.Compare(a.due, b.due) })
		tokens = min(tokens+(f.due-o.took)*c.quota, c.burst)
		o.took = f.due
		switch {
		case f.served:
			open = slices.DeleteFunc(open, func(other *flight) bool { return other == f })
			w.End(clock(), f.read, time.Duration((f.due-f.began)*1e9))
		case c.quota > 0 && tokens < 1:
			o.throttles++
			f.due += min(c.backoff*math.Exp2(float64(f.tries)), 5) * (1 - random.Float64()/2)
			f.tries++
		default:
			tokens--
			f.served = true
			f.due += c.latency(random, f.nth, len(open))
		}
	}
	return o
}

func steady(*rand.Rand, int, int) float64 { return 0.2 }

func uneven(random *rand.Rand, _, _ int) float64 { return 0.2 * math.Exp(0.5*random.NormFloat64()) }

func stragglers(random *rand.Rand, _, _ int) float64 {
	if random.IntN(10) == 0 {
		return 2
	}
	return 0.2
}

func slowing(_ *rand.Rand, nth, _ int) float64 {
	if nth > 100 {
		return 0.8
	}
	return 0.2
}

func coldStart(_ *rand.Rand, nth, _ int) float64 {
	if nth < 10 {
		return 1
	}
	return 0.2
}

// warmingUp is a worker whose first reads share it with the start of the run.
func warmingUp(random *rand.Rand, nth, _ int) float64 {
	return 0.2 + 0.3*random.Float64()*math.Exp(-float64(nth)/20)
}

func hiccups(_ *rand.Rand, nth, _ int) float64 {
	if nth%300 > 30 && nth%300 < 55 {
		return 0.5
	}
	return 0.2
}

func byKind(_ *rand.Rand, nth, _ int) float64 { return 0.05 + 0.1*float64(nth/25*7%10) }

func queueing(_ *rand.Rand, _, open int) float64 { return 0.2 * max(float64(open)/30, 1) }

// busyMachine adds to a latency the delays of a worker that shares its cores. They come in
// spells, each about forty reads long, and have nothing to do with the width.
func busyMachine(latency, delay float64) func(*rand.Rand, int, int) float64 {
	var spell float64
	return func(random *rand.Rand, nth, _ int) float64 {
		if nth == 0 || random.IntN(40) == 0 {
			spell = delay * random.ExpFloat64()
		}
		return latency + spell*(0.5+random.Float64())
	}
}

// Each bound is a multiple of what ten reads at a time give.
func TestWidthAgainstTenAtATime(t *testing.T) {
	for _, c := range []struct {
		name  string
		cloud cloud
		most  outcome
	}{
		{"no quota", cloud{reads: 1000, latency: steady}, outcome{0.11, 0, 26}},
		{"uneven", cloud{reads: 1000, latency: uneven}, outcome{0.25, 0, 26}},
		{"stragglers", cloud{reads: 1000, latency: stragglers}, outcome{0.8, 0, 26}},
		{"slower by itself", cloud{reads: 1000, latency: slowing}, outcome{0.6, 0, 26}},
		{"hiccups", cloud{reads: 1000, latency: hiccups}, outcome{0.3, 0, 26}},
		{"many kinds", cloud{reads: 1000, kinds: 40, latency: byKind}, outcome{0.2, 0, 26}},
		{"a busy machine", cloud{reads: 1000, latency: busyMachine(0.2, 0.03)}, outcome{0.2, 0, 26}},
		{"a very busy machine", cloud{reads: 1000, latency: busyMachine(0.2, 0.15)}, outcome{0.4, 0, 26}},
		{"a busy machine, quick reads", cloud{reads: 1000, latency: busyMachine(0.005, 0.05)}, outcome{0.8, 0, 26}},
		{"quota, a busy machine", cloud{1000, 1, busyMachine(0.2, 0.03), 30, 30, 0.4}, outcome{1.1, 1, 9}},
		{"a queue in the cloud", cloud{reads: 1000, latency: queueing}, outcome{0.4, 0, 8}},
		{"quota of 30", cloud{1000, 1, steady, 30, 30, 0.4}, outcome{1.02, 0.8, 9}},
		{"short backoff", cloud{1000, 1, steady, 30, 30, 0.05}, outcome{1.02, 0.8, 9}},
		{"long backoff", cloud{1000, 1, steady, 30, 30, 2}, outcome{1.02, 1.3, 9}},
		{"small burst", cloud{1000, 1, steady, 30, 5, 0.4}, outcome{1.1, 2, 9}},
		{"large burst", cloud{1000, 1, steady, 20, 100, 0.4}, outcome{1.02, 1.1, 17}},
		{"quota of 5", cloud{300, 1, steady, 5, 5, 0.4}, outcome{1.02, 1, 9}},
		{"quota, uneven", cloud{1000, 1, uneven, 30, 30, 0.4}, outcome{1.06, 1, 9}},
		{"quota, cold start", cloud{1000, 1, coldStart, 30, 30, 0.4}, outcome{1.02, 1.1, 9}},
		{"quota, warming up", cloud{1000, 1, warmingUp, 30, 30, 0.4}, outcome{1.02, 1.1, 9}},
		{"quota, many kinds", cloud{1000, 40, steady, 30, 30, 0.4}, outcome{1.02, 1.2, 9}},
		{"quota of 100", cloud{2000, 1, steady, 100, 100, 0.4}, outcome{0.55, 400, 17}},
	} {
		const seeds = 20
		var found, ten outcome
		for seed := range uint64(seeds) {
			w := New(10, 256)
			found.add(c.cloud.run(w, w.Limit, seed), seeds)
			ten.add(c.cloud.run(New(10, 10), func() int { return 10 }, seed), seeds)
		}
		t.Logf("%-22s %6.1f against %6.1f", c.name, found, ten)
		if found.took > c.most.took*ten.took || found.throttles > c.most.throttles*max(ten.throttles, 1) || found.peak > c.most.peak*ten.peak {
			t.Errorf("%s: %+.1f is beyond %+v times %+.1f", c.name, found, c.most, ten)
		}
	}
}

func (o *outcome) add(one outcome, of float64) {
	o.took += one.took / of
	o.throttles += one.throttles / of
	o.peak += one.peak / of
}
