package simcloud

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// Cloud is the simulated cloud. It is safe for concurrent use.
type Cloud struct {
	// URL is set by Start.
	URL string

	closed chan struct{}

	mu          sync.Mutex
	changed     chan struct{} // closed and replaced whenever a waiter should look again
	clock       int
	ledger      Ledger
	objects     map[string]Object
	named       map[string]int // how many objects have had each name
	working     map[string]int // changes under way, by parent
	parentLimit int
	delays      []delay
	holds       []*Hold
	faults      []*Fault
	quota       quota
	throttles   Ledger
}

// New returns an empty cloud, for a caller that serves Handler itself.
func New() *Cloud {
	return &Cloud{
		closed:  make(chan struct{}),
		changed: make(chan struct{}),
		objects: map[string]Object{},
		named:   map[string]int{},
		working: map[string]int{},
	}
}

// Start serves a new cloud on a free loopback port until the test ends.
func Start(t testing.TB) *Cloud {
	c, stop := Serve()
	t.Cleanup(stop)
	return c
}

// Serve is Start for a caller with no test at hand. stop ends all holds and delays.
func Serve() (c *Cloud, stop func()) {
	c = New()
	server := httptest.NewServer(c.Handler())
	c.URL = server.URL
	return c, func() {
		close(c.closed)
		server.Close()
	}
}

// Env is the variable, as NAME=value, that points providers at this cloud.
func (c *Cloud) Env() string { return EnvURL + "=" + c.URL }

// Handler serves POST /call, and for watchers in other processes GET /ledger and
// GET /objects.
func (c *Cloud) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /call", func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply(w, c.Call(request))
	})
	mux.HandleFunc("GET /ledger", func(w http.ResponseWriter, _ *http.Request) { reply(w, c.Ledger()) })
	mux.HandleFunc("GET /objects", func(w http.ResponseWriter, _ *http.Request) { reply(w, c.Objects()) })
	return mux
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller may have died, which the cloud does not mind
}

// Call runs one call to its end, as if it had come over HTTP.
func (c *Cloud) Call(r Request) Response {
	if c.throttle(r) {
		return Response{Throttled: true}
	}
	index, call, admitted := c.begin(r)
	if !admitted {
		return c.end(index, Response{Error: "entity " + call.Parent + " is busy"}, false)
	}
	c.pause(call, false)
	c.sleep(call)
	c.mu.Lock()
	answer := c.perform(r, &c.ledger[index])
	c.mu.Unlock()
	c.pause(call, true)
	return c.end(index, answer, call.occupiesParent())
}

// begin enters a call in the ledger, and says whether its parent has room for it.
func (c *Cloud) begin(r Request) (index int, call Call, admitted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := r.Object
	if known, ok := c.objects[o.ID]; ok {
		o.Name, o.Parent = known.Name, known.Parent
	}
	if name, ok := strings.CutPrefix(o.ID, ByName); ok {
		o.Name = name
	}
	c.clock++
	call = Call{
		Op: r.Op, Type: o.Type, Name: o.Name, ID: o.ID, Parent: o.Parent, Region: o.Region,
		Private: r.Private, PID: r.PID, PPID: r.PPID, Start: c.clock, Began: time.Now(),
	}
	for _, item := range r.Items {
		call.Items = append(call.Items, item.Name)
	}
	if call.occupiesParent() {
		call.Busy = c.parentLimit > 0 && c.working[call.Parent] >= c.parentLimit
		if !call.Busy {
			c.working[call.Parent]++
		}
	}
	c.ledger = append(c.ledger, call)
	c.notify()
	return len(c.ledger) - 1, call, !call.Busy
}

func (c *Cloud) end(index int, answer Response, occupied bool) Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	call := &c.ledger[index]
	call.End, call.Ended, call.Error = c.clock, time.Now(), answer.Error
	if occupied {
		c.working[call.Parent]--
	}
	c.notify()
	return answer
}

func (c *Cloud) notify() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// Patience is how long the waiting methods wait before they fail the test. It
// only bounds a test that is broken, so it is generous.
const Patience = 2 * time.Minute

// await waits until ready, which runs under the lock, is true.
func (c *Cloud) await(ready func() bool) bool {
	deadline := time.NewTimer(Patience)
	defer deadline.Stop()
	for {
		c.mu.Lock()
		ok, changed := ready(), c.changed
		c.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-deadline.C:
			return false
		}
	}
}
