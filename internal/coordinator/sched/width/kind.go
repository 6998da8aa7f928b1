package width

import "math"

const (
	// sample is how many reads it takes to tell a latency, and memory how many are remembered.
	sample = 20
	memory = 40
	// worst caps a read's latency, in times the usual, so that no straggler decides a round.
	worst = 6
	// quicker is the part of the usual latency below which a sample takes its place.
	quicker = 0.66
)

// kind follows the latency of one sort of read.
type kind struct {
	begun         int
	usual, latest latency
}

// latency is a moving mean and variance, in seconds.
type latency struct{ count, mean, variance float64 }

func (l *latency) add(seconds float64) {
	l.count = min(l.count+1, memory)
	off := seconds - l.mean
	l.mean += off / l.count
	l.variance += (off*(seconds-l.mean) - l.variance) / l.count
}

// note takes the latency of a read, and returns it as it is to count.
func (k *kind) note(seconds float64, teaches bool) float64 {
	if k.usual.count > 0 {
		seconds = min(seconds, worst*k.usual.mean+noise)
	}
	if teaches || k.usual.count == 0 {
		k.usual.add(seconds)
	}
	// The first reads may have had to connect and to sign in.
	k.latest.add(seconds)
	if k.latest.count == sample {
		if k.latest.mean < quicker*k.usual.mean {
			k.usual = k.latest
		}
		k.latest = latency{}
	}
	return seconds
}

func (k *kind) isLate(age float64) bool {
	return k.usual.count > 0 && age > 1.5*k.usual.mean+3*math.Sqrt(k.usual.variance)+noise
}
