package simulation

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// cloud holds the objects of both languages' providers. It goes on with a call whose
// worker has died.
type cloud struct {
	w *world
	// objects holds all that there have been, by id.
	objects map[string]*object
	// calls holds those that may be in flight.
	calls []*call
}

func newCloud(w *world) *cloud { return &cloud{w: w, objects: map[string]*object{}} }

// fields are an object's arguments. Only Value can be updated.
type fields struct{ Name, Value, Image string }

func (f fields) output() string { return "(" + f.Value + ")" }

type object struct {
	fields
	id, typ string
	deleted bool
	// run made it for the resource at address. It is nil for an object made by hand.
	run     *run
	address string
	// witness is the worker that saw its create succeed.
	witness *worker
}

// What a change may answer. After errNoAnswer it may have been made.
var (
	errBusy     = errors.New("the parent is busy")
	errRefused  = errors.New("the quota is used up")
	errGone     = errors.New("there is no such object")
	errNoAnswer = errors.New("the provider has died")
)

// limit is one key of one of commonPolicy's limits.
type limit struct {
	key string
	max int
}

func limitsOf(typ, name string) []limit {
	limits := []limit{{"network " + name[:1], 2}}
	if typ == legacyType || typ == diskType {
		limits = append(limits, limit{"gateway", 1})
	}
	return limits
}

// find returns nil for an object that has gone.
func (cl *cloud) find(id string) *object {
	if o := cl.objects[id]; o != nil && !o.deleted {
		return o
	}
	return nil
}

// begin takes a change in, and returns an error if it is to have no effect.
func (c *call) begin(limits []limit) error {
	w := c.w
	if c.ends.IsZero() {
		took := w.upTo(1500 * time.Millisecond)
		switch {
		case c.worker.slow.After(w.now):
			took *= 5
		case w.strikes(gentle, 0.04):
			// It outlasts a lease and a quarantine.
			took *= 8
		case w.rng.IntN(4) > 0:
			took /= 20
		}
		c.ends = w.now.Add(took + 1)
		c.unanswered = c.unanswered || w.strikes(rough, 0.015)
		w.cloud.calls = append(w.cloud.calls, c)
	}
	for _, l := range limits {
		if !slices.Contains(c.limits, l) {
			c.limits = append(c.limits, l)
			c.auditLimit(l)
		}
	}
	switch {
	case c.unanswered && w.rng.IntN(2) == 0:
		return errNoAnswer
	case c.unanswered, limits == nil:
		return nil
	case w.strikes(gentle, 0.02):
		return errBusy
	case w.strikes(rough, 0.01):
		return errRefused
	}
	return nil
}

// done notes an effect, and returns what the provider hears of it.
func (c *call) done(what, arguments string) error {
	c.w.log("%s, for %s in attempt %x: %s %s", c.incarnation, c.run.id, c.Task.Attempt, what, arguments)
	c.auditEffect(what, arguments)
	c.run.effects[what] = arguments
	if c.unanswered {
		c.w.seen["provider died"]++
		return errNoAnswer
	}
	return nil
}

// idFor gives an id that does not depend on the order of calls.
func (c *call) idFor(address string) string {
	sum := sha256.Sum256([]byte(c.run.id + address))
	return fmt.Sprintf("%x", sum[:5])
}

func (c *call) create(typ, address string, f fields) (*object, error) {
	c.disguiseStranger(typ, f)
	// A lost create has the most ways to go wrong, so providers die most often over those.
	if c.ends.IsZero() {
		c.unanswered = c.w.strikes(rough, 0.08)
	}
	if err := c.begin(limitsOf(typ, f.Name)); err != nil {
		return nil, err
	}
	o := &object{fields: f, id: "obj-" + c.idFor(address), typ: typ, run: c.run, address: address}
	c.auditCreate(o)
	c.w.cloud.objects[o.id] = o
	c.made = append(c.made, o)
	return o, c.done("create "+address, fmt.Sprint(o.id, f))
}

func (c *call) update(id, value string) (*object, error) {
	o := c.w.cloud.find(id)
	if o == nil {
		return nil, errGone
	}
	if err := c.begin(limitsOf(o.typ, o.Name)); err != nil {
		return nil, err
	}
	o.Value = value
	return o, c.done("update "+id, value)
}

func (c *call) delete(id string) error {
	o := c.w.cloud.objects[id]
	if err := c.begin(limitsOf(o.typ, o.Name)); err != nil {
		return err
	}
	o.deleted = true
	return c.done("delete "+id, o.Name)
}

// provision runs a command, whose name tells it from all others.
func (c *call) provision(name, arguments string) error {
	if err := c.begin(nil); err != nil {
		return err
	}
	return c.done("provision "+name, arguments)
}

// runAdapter is a batch adapter for both languages.
func (c *call) runAdapter() engine.Result {
	var batch messages.BatchJob
	check(wire.Unmarshal(c.Task.Payload, &batch))
	answers := messages.BatchAnswers{}
	for _, item := range batch.Items {
		var f fields
		check(json.Unmarshal(item.Values, &f))
		c.w.seen["batched create"]++
		switch o, err := c.create(batch.Type, item.Address, f); {
		case errors.Is(err, errNoAnswer):
			return noAnswer()
		case err != nil:
			answers[item.Address] = messages.BatchAnswer{Error: err.Error()}
		default:
			answers[item.Address] = messages.BatchAnswer{ID: o.id}
		}
	}
	return engine.Result{Data: must(wire.Marshal(answers))}
}
