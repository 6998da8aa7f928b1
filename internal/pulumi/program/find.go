package program

// A create whose answer is lost is pending from then on. If a find rule gave it an id, and
// nothing had that id before its intent, its provider is asked again: in the same update,
// or at the start of a later one. What is found is adopted, and what is absent is made.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// finder looks for the objects of lost creates.
type finder struct {
	work      *work
	stack     *inventory
	providers *providers
	// claims holds the ids under which pending creates, and this update's, expect their objects.
	claims engine.Claims
	// witnesses has, for each kind, an object that this update has made.
	witnesses map[kind]witness
	// stored has the stack's objects of each kind, once that has been asked.
	stored map[kind][]*object
}

// kind is the objects that are looked for in the same way.
type kind struct{ provider, resourceType string }

func kindOf(r *record.Resource) kind { return kind{r.Provider, r.Type()} }

// witness is an object that has existed. A wrong find rule finds nothing, so absence
// counts only if the rule finds the witness, or if that has gone.
type witness struct {
	Locator engine.Locator `msgpack:"locator"`
	ID      string         `msgpack:"id"`
}

// sighting is the outcome of a look. If it has found out nothing, doubt says why.
type sighting struct {
	engine.Sighting
	doubt string
}

func newFinder(w *work, stack *inventory, ps *providers) *finder {
	f := &finder{work: w, stack: stack, providers: ps, claims: engine.Claims{}, witnesses: map[kind]witness{}}
	for _, p := range w.host.Pending() {
		f.claims.Add(p.Address, p.Type, p.Locator)
	}
	return f
}

func (f *finder) locate(r *record.Resource, p *provider) engine.Locator {
	if !p.hasPlugin() || p.harmless() {
		return engine.Locator{}
	}
	return f.work.host.Locate(r.Type(), "", f.stack.scope(r, p))
}

// prepare gives a create the look that goes before it.
func (f *finder) prepare(n *node, c *engine.Call) {
	c.Locator = f.locate(n.res, n.provider)
	if !c.Locator.IsZero() {
		f.claims.Add(n.res.URN, c.Type, c.Locator)
		c.Look = task.Encode(task.Job{Look: &task.LookJob{URN: n.res.URN, Locator: c.Locator, First: true}})
	}
}

// made notes the object of a create that has ended well.
func (f *finder) made(r *record.Resource, l engine.Locator) {
	if !l.IsZero() {
		f.witnesses[kindOf(r)] = witness{l, r.ID}
	}
}

// look asks a provider for the object that a Locator names. It changes nothing and fails nothing.
func (f *finder) look(r *record.Resource, p *provider, key string, l engine.Locator, then func(sighting)) {
	c := engine.Call{Key: key + "/" + r.URN, Address: r.URN, Type: r.Type(), Scope: f.stack.scope(r, p)}
	f.work.call(p, c, task.Job{Look: &task.LookJob{URN: r.URN, Locator: l}}, func(o engine.Outcome) {
		seen, err := task.Decode[engine.Sighting](o.Data)
		switch {
		case o.Status == engine.OK && err == nil:
			then(sighting{Sighting: *seen})
		case o.Diags.HasErrors():
			then(sighting{doubt: fmt.Sprintf("the look for %s failed: %v", l, o.Diags.Err())})
		default:
			then(sighting{doubt: "the run was stopped before the look"})
		}
	})
}

// search is look for an object that a lost create may have made. It doubts one that may
// be another resource's, and an absence that the witness does not bear out.
func (f *finder) search(r *record.Resource, p *provider, key string, l engine.Locator, then func(sighting)) {
	// What else has been made depends on the order in which calls end, so it is recorded.
	w := recorded(f.work, key+"-witness/"+r.URN, func() witness { return f.witness(r, p) })
	f.look(r, p, key, l, func(found sighting) {
		if found.Present {
			found.doubt = recorded(f.work, key+"-rival/"+r.URN, func() string { return f.contest(r, l, found.ID) })
		}
		if found.Present || found.doubt != "" || w.Locator.IsZero() {
			then(found)
			return
		}
		f.look(r, p, key+"-by-rule", w.Locator, func(byRule sighting) {
			if byRule.Present {
				then(found)
				return
			}
			f.look(r, p, key+"-by-id", engine.Locator{ID: w.ID, Absent: l.Absent}, func(byID sighting) {
				if byID.Present || byID.doubt != "" {
					found.doubt = fmt.Sprintf("nothing was found by %s, but neither was %s, which should exist", l, w.Locator)
				}
				then(found)
			})
		})
	})
}

func (f *finder) storedLike(r *record.Resource) []*object {
	if f.stored == nil {
		f.stored = map[kind][]*object{}
		for _, o := range f.stack.objects {
			if o.Managed() {
				f.stored[kindOf(o.Resource)] = append(f.stored[kindOf(o.Resource)], o)
			}
		}
	}
	return f.stored[kindOf(r)]
}

func (f *finder) witness(r *record.Resource, p *provider) witness {
	if w, ok := f.witnesses[kindOf(r)]; ok {
		return w
	}
	for _, o := range f.storedLike(r) {
		if !o.gone && !o.Missing {
			return witness{f.locate(o.Resource, p), o.ID}
		}
	}
	return witness{}
}

// contest says why an object that was found may be another resource's, or gives "". It is
// asked after the look: whatever that saw, its create had made its claim by then.
func (f *finder) contest(r *record.Resource, l engine.Locator, id string) string {
	rival := f.claims.Rival(r.URN, r.Type(), l)
	for _, o := range f.storedLike(r) {
		if o.ID == id && !o.gone && !o.Missing && o.URN != r.URN {
			rival = o.URN
		}
	}
	if rival == "" {
		return ""
	}
	return fmt.Sprintf("the object %s exists, but may be that of %s", l, rival)
}

func (f *finder) staysPending(u, doubt string) {
	f.work.report.note(diag.Warningf("A lost create could not be settled", "It stays pending, because %s.", strings.TrimSuffix(doubt, ".")).About(u))
}

// settleEarlier looks for the objects of the creates that earlier runs left pending. Those
// that are absent are pending no longer, and those that are found get their ImportID.
func (f *finder) settleEarlier(then func()) {
	all := join(func() {
		// The update may load the stack again.
		f.stored = nil
		if !f.work.halted {
			then()
		}
	})
	for _, u := range slices.Sorted(maps.Keys(f.stack.pending)) {
		if pending := f.stack.pending[u]; !pending.Locator.IsZero() && pending.ImportID == "" {
			f.settle(pending, all.add())
		}
	}
	all.close()
}

func (f *finder) settle(pending engine.Pending, then func()) {
	u := pending.Address
	r := record.FromPending(pending)
	f.stack.stored.Mend(r)
	p := f.providers.find(r.Provider)
	doubt := ""
	switch {
	case recorded(f.work, "may-run/"+u, func() bool { return pending.MayRun(f.work.host.Now()) }):
		doubt = "its call may still be running"
	case p == nil || f.stack.scope(r, p)().ProviderDigest() != pending.Locator.Provider:
		doubt = "its provider is configured otherwise than for the create, and may look in another place"
	}
	if doubt != "" {
		f.staysPending(u, doubt)
		then()
		return
	}
	f.search(r, p, "find-earlier", pending.Locator, func(found sighting) {
		switch {
		case found.doubt != "":
			f.staysPending(u, found.doubt)
			then()
		case found.Present:
			pending.ImportID = pending.Locator.ID
			f.stack.pending[u] = pending
			then()
		default:
			delete(f.stack.pending, u)
			f.work.commit("absent-earlier/"+u, engine.Edit{Resolves: []string{u}}, then)
		}
	})
}

// recover settles a create of this update whose answer was lost, and whose call has ended.
func (s *stepper) recover(n *node, l engine.Locator, lost engine.Outcome) {
	u := n.res.URN
	n.losses++
	try := strconv.Itoa(n.losses)
	s.finder.search(n.res, n.provider, "find-"+try, l, func(found sighting) {
		switch {
		case found.doubt != "":
			s.work.report.note(lost.Diags.About(u))
			s.finder.staysPending(u, found.doubt)
			s.hold(n)
		case found.Present:
			s.adoptMade(n, l.ID)
		default:
			s.work.commit("absent-"+try+"/"+u, engine.Edit{Resolves: []string{u}}, func() { s.createAgain(n, lost) })
		}
	})
}

// createAgain follows a lost create that has left nothing.
func (s *stepper) createAgain(n *node, lost engine.Outcome) {
	if n.losses >= engine.MaxCreates {
		s.work.fail(lost.Diags.About(n.res.URN))
		return
	}
	n.key += "/again"
	s.change(n)
}

// adoptForDestroy stores the objects of pending creates that are known to exist, and loads
// the stack again. No program runs that would claim them. One that was made to replace
// another stays pending, since only its step can set the other aside.
func (s *stepper) adoptForDestroy(then func()) {
	var adopted []engine.Write
	all := join(func() {
		if len(adopted) == 0 {
			then()
			return
		}
		records := maps.Clone(s.stack.records)
		for _, w := range slices.Concat(s.stack.stored.Repairs, adopted) {
			records[w.Key] = w.Value
		}
		s.stack.loadAndMend("mend-adopted", records, then)
	})
	for _, u := range slices.Sorted(maps.Keys(s.stack.pending)) {
		pending := s.stack.pending[u]
		if pending.ImportID == "" || s.stack.live(u) != nil || s.targets.limited() && !matches(s.targets.in.Targets, u) {
			continue
		}
		done := all.add()
		s.takePending(pending, pending.ImportID, func(taken *record.Resource) {
			adopted = append(adopted, taken.Put())
			done()
		})
	}
	all.close()
}
