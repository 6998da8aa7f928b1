package simcloud

import (
	"math/rand/v2"
	"time"
)

// A Client that is throttled tries again inside its call, as the SDKs of real clouds do.
// Its wait doubles from firstBackoff to longestBackoff, less a random part of up to half.
const (
	firstBackoff   = 400 * time.Millisecond
	longestBackoff = 5 * time.Second
)

func backoff(throttles int) time.Duration {
	most := min(firstBackoff<<min(throttles, 8), longestBackoff)
	return most - rand.N(most/2)
}

// quota is a bucket of tokens that holds one second's worth.
type quota struct {
	perSecond float64
	tokens    float64
	filled    time.Time
}

// Quota lets the cloud serve so many calls a second, of every kind but Configure, and
// as many at once after a quiet second. A further call is turned away at once, and
// is listed by Throttles. 0 lifts the quota, and at first there is none.
func (c *Cloud) Quota(perSecond float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quota = quota{perSecond: perSecond}
}

// Throttles returns the calls that the quota has turned away. They are not in the Ledger.
func (c *Cloud) Throttles() Ledger {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append(Ledger(nil), c.throttles...)
}

// throttle reports whether the quota turns a call away, and if so takes note of it.
func (c *Cloud) throttle(r Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if r.Op == Configure || c.quota.admit(now) {
		return false
	}
	c.throttles = append(c.throttles, Call{
		Op: r.Op, Type: r.Object.Type, Name: r.Object.Name, ID: r.Object.ID, PID: r.PID, PPID: r.PPID, Began: now, Ended: now,
	})
	return true
}

func (q *quota) admit(now time.Time) bool {
	if q.perSecond == 0 {
		return true
	}
	q.tokens = min(q.tokens+now.Sub(q.filled).Seconds()*q.perSecond, max(q.perSecond, 1))
	q.filled = now
	if q.tokens < 1 {
		return false
	}
	q.tokens--
	return true
}
