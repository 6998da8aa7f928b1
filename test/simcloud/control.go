package simcloud

import (
	"cmp"
	"path"
	"slices"
	"testing"
	"time"
)

// Match selects calls. An empty field matches anything, except that an empty Op
// matches only the calls that change the cloud. Name may be a path.Match pattern.
type Match struct {
	Op     Op
	Type   string
	Name   string
	Parent string
}

func (m Match) matches(c Call) bool {
	if m.Op != c.Op && (m.Op != "" || !c.Op.Changes()) {
		return false
	}
	if m.Type != "" && m.Type != c.Type || m.Parent != "" && m.Parent != c.Parent {
		return false
	}
	if m.Name == "" || m.Name == c.Name {
		return true
	}
	ok, _ := path.Match(m.Name, c.Name) // a malformed pattern matches only itself
	return ok
}

// LimitParents lets each parent work on n changes at once; a further one is
// refused with "entity NAME is busy". At first there is no limit.
func (c *Cloud) LimitParents(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parentLimit = n
}

type delay struct {
	match Match
	time  time.Duration
}

// Delay makes matching calls take d. The latest rule that matches wins.
func (c *Cloud) Delay(m Match, d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delays = append(c.delays, delay{m, d})
}

func (c *Cloud) sleep(call Call) {
	var d time.Duration
	c.mu.Lock()
	for _, rule := range slices.Backward(c.delays) {
		if rule.match.matches(call) {
			d = rule.time
			break
		}
	}
	c.mu.Unlock()
	if d > 0 {
		select {
		case <-time.After(d):
		case <-c.closed:
		}
	}
}

// Mode is the way in which a call goes wrong.
type Mode string

// The ways to go wrong.
const (
	Refuse      Mode = "refuse"       // an error, and no effect
	FailAfter   Mode = "fail-after"   // the effect, then an error that tells nothing of it
	Partial     Mode = "partial"      // the effect, then an error together with the new state
	CrashBefore Mode = "crash-before" // the provider dies, and there is no effect
	CrashAfter  Mode = "crash-after"  // the effect, then the provider dies
	Mangle      Mode = "mangle"       // success, but value is stored as "mangled"
)

// Fault makes calls go wrong. One that matches a Create also matches that item of a Batch.
type Fault struct {
	Match Match
	Mode  Mode
	// Times is how many calls go wrong; 0 means all, until Heal.
	Times int
	// Message is the error; by default "injected fault".
	Message string
}

// Inject adds a fault. The earliest that matches a call wins.
func (c *Cloud) Inject(f Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.Message = cmp.Or(f.Message, "injected fault")
	c.faults = append(c.faults, &f)
}

// Heal removes all faults and delays.
func (c *Cloud) Heal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults, c.delays = nil, nil
}

func (c *Cloud) takeFault(call Call) Fault {
	for i, f := range c.faults {
		if !f.Match.matches(call) {
			continue
		}
		if f.Times--; f.Times == 0 {
			c.faults = slices.Delete(c.faults, i, i+1)
		}
		return *f
	}
	return Fault{}
}

// Hold keeps calls in flight until the test lets them go.
type Hold struct {
	cloud *Cloud
	match Match
	after bool
	held  []heldCall // guarded by cloud.mu
}

type heldCall struct {
	call    Call
	release chan struct{}
}

// Hold stops matching calls before they have any effect.
func (c *Cloud) Hold(m Match) *Hold { return c.hold(m, false) }

// HoldAnswer lets matching calls have their effect, and withholds the answer.
func (c *Cloud) HoldAnswer(m Match) *Hold { return c.hold(m, true) }

func (c *Cloud) hold(m Match, after bool) *Hold {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := &Hold{cloud: c, match: m, after: after}
	c.holds = append(c.holds, h)
	return h
}

func (c *Cloud) pause(call Call, after bool) {
	c.mu.Lock()
	i := slices.IndexFunc(c.holds, func(h *Hold) bool { return h.after == after && h.match.matches(call) })
	if i < 0 {
		c.mu.Unlock()
		return
	}
	release := make(chan struct{})
	c.holds[i].held = append(c.holds[i].held, heldCall{call, release})
	c.notify()
	c.mu.Unlock()
	select {
	case <-release:
	case <-c.closed:
	}
}

// Held returns the calls that are held now, oldest first.
func (h *Hold) Held() Ledger {
	h.cloud.mu.Lock()
	defer h.cloud.mu.Unlock()
	calls := make(Ledger, len(h.held))
	for i, held := range h.held {
		calls[i] = held.call
	}
	return calls
}

// Wait blocks until at least n calls are held, and returns them.
func (h *Hold) Wait(t testing.TB, n int) Ledger {
	t.Helper()
	if !h.cloud.await(func() bool { return len(h.held) >= n }) {
		t.Fatalf("waited in vain for %d held calls; the ledger:\n%s", n, h.cloud.Ledger())
	}
	return h.Held()
}

// Step lets the n oldest held calls go, and keeps holding all others.
func (h *Hold) Step(n int) {
	h.cloud.mu.Lock()
	defer h.cloud.mu.Unlock()
	h.step(min(n, len(h.held)))
}

func (h *Hold) step(n int) {
	for _, held := range h.held[:n] {
		close(held.release)
	}
	h.held = h.held[n:]
}

// Release lets all held calls go, and holds no more. It may be repeated.
func (h *Hold) Release() {
	c := h.cloud
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holds = slices.DeleteFunc(c.holds, func(other *Hold) bool { return other == h })
	h.step(len(h.held))
}
