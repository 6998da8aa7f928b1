package program

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// object is a resource that the stack holds.
type object struct {
	*record.Resource
	// origin is the key under which the deployment found it. A preview condemns it by that.
	origin string
	// order is greater than that of all that it needs.
	order int
	// claimedBy is the URN of the registration that has taken it over.
	claimedBy string
	// gone says that its record has been removed or superseded.
	gone bool
	// cascaded says that it must be made afresh, because something it needs was deleted first.
	cascaded bool
	// replaced stands for it once its replacement is stored, until it is deleted.
	replaced *object
	contest
}

// node is a resource that has been registered in this deployment.
type node struct {
	// res is what is asked for at first, and what is stored once the node is done.
	res *record.Resource
	// stored is its record as last written.
	stored []byte
	// old is the stored resource that it stands for, and former that one's URN if it differs.
	old     *object
	former  string
	pending *engine.Pending
	// provider makes its calls. If it is a provider itself, serves makes those of others.
	provider, serves *provider
	// key is that of the one call or commit that writes its record.
	key string
	// trace is the key of the session under which its calls appear in a trace.
	trace  string
	source pathSource
	// then answers the registration.
	then func(*node)

	// What its children inherit.
	protect, retain *bool
	deletedWith     string
	providers       map[string]string
	transforms      []callback
	// construct is the session of the innermost remote component that it is, or is within.
	construct *session

	deleteFirst *bool
	op          task.Op
	// adopted is the op by which an existing object became old in this deployment, if one did.
	adopted task.Op
	// losses counts its creates whose answers were lost.
	losses int
	// failures has the errors of its tries, the latest first.
	failures []string
	// unfinished is what a create that has failed has left of it.
	unfinished *record.Resource
	// step is the one that events has open for it.
	step *task.Event
	// refreshed says that its object was read, and found, just before its step.
	refreshed bool
	// targeted says that -target covers it.
	targeted bool
	// excluded says that -exclude covers it.
	excluded bool
	// leftAlone says that one of these keeps it as it is.
	leftAlone bool
	// skipped says that it is not made.
	skipped bool
	// held says that a pending create is why it is skipped.
	held bool
	// stopped says that it is skipped since it has failed, or needs one that has.
	stopped bool
	// failed says that its own step has.
	failed bool
	// unmade says that it, or something within it, has no object yet.
	unmade bool
	done   bool
	// gaveOutputs says that it is a component, and has told its outputs.
	gaveOutputs bool
}

func (n *node) call(action engine.Action) engine.Call {
	return engine.Call{Address: n.res.URN, Type: n.res.Type(), Action: action, Parent: n.trace}
}

func (n *node) oldResource() *record.Resource {
	if n.old == nil {
		return nil
	}
	return n.old.Resource
}

func (n *node) deletesFirst(plan *task.Plan) bool { return *cmp.Or(n.deleteFirst, &plan.DeleteFirst) }

// inventory holds the stored resources as objects and the registered ones as
// nodes, and matches them.
//
// Invariants:
//   - An object is claimed by at most one node, and a URN has at most one node.
//   - objects lists the stored ones after all that they need, and then those that
//     this deployment has replaced.
type inventory struct {
	work    *work
	project *task.Project

	records map[string][]byte
	stored  *record.Stack
	objects []*object
	byValue map[*record.Resource]*object
	pending map[string]engine.Pending
	// vanished has the URNs that a refresh has found gone.
	vanished map[string]bool

	nodes map[string]*node
	// renamed maps the URNs that aliases matched to the new ones.
	renamed map[string]string
	// waiting has by URN what waits for a node to be done.
	waiting map[string][]func()
}

func newInventory(w *work, project *task.Project) *inventory {
	inv := &inventory{work: w, project: project, pending: map[string]engine.Pending{}, vanished: map[string]bool{},
		nodes: map[string]*node{}, renamed: map[string]string{}, waiting: map[string][]func(){}}
	for _, p := range w.host.Pending() {
		inv.pending[p.Address] = p
	}
	return inv
}

func (inv *inventory) load(records map[string][]byte) error {
	stored, err := record.Load(records)
	if err != nil {
		return err
	}
	// The command has checked this, unless it is an older one or the stack was claimed meanwhile.
	if id := stored.Identity; id != nil && id.Organization != inv.project.Organization {
		return fmt.Errorf("it belongs to the organization %s, and not to %s", id.Organization, inv.project.Organization)
	}
	inv.records = records
	inv.stored = stored
	inv.objects = make([]*object, len(stored.Resources))
	inv.byValue = make(map[*record.Resource]*object, len(inv.objects))
	for i, r := range stored.Resources {
		inv.objects[i] = &object{Resource: r, origin: r.Key(), order: i}
		inv.byValue[r] = inv.objects[i]
	}
	return nil
}

// loadAndMend stores the mended references before anything else, since the
// aliases that made the mending possible are about to be overwritten.
func (inv *inventory) loadAndMend(key string, records map[string][]byte, then func()) {
	if err := inv.load(records); err != nil {
		inv.work.failf("", "The stack cannot be read", "%v", err)
		return
	}
	inv.work.commit(key, engine.Edit{Writes: inv.stored.Repairs}, then)
}

func (inv *inventory) urnOf(parent, typ, name string) string {
	return urn.New(inv.project.Stack, inv.project.Name, parent, typ, name)
}

// live returns the stored object of a URN that has not been replaced, or nil.
func (inv *inventory) live(u string) *object { return inv.byValue[inv.stored.Live(u)] }

// current returns the URN that a stored resource has in this deployment.
func (inv *inventory) current(u string) string { return cmp.Or(inv.renamed[u], u) }

// currentRef is current for a reference to a provider.
func (inv *inventory) currentRef(ref string) string {
	u, id := urn.SplitReference(ref)
	return urn.Reference(inv.current(u), id)
}

// sortedNodes lists the nodes by URN.
func (inv *inventory) sortedNodes() []*node {
	return slices.SortedFunc(maps.Values(inv.nodes), func(a, b *node) int { return strings.Compare(a.res.URN, b.res.URN) })
}

// needed returns a node that n needs and for which f holds, or nil.
func (inv *inventory) needed(n *node, f func(*node) bool) *node {
	for _, u := range n.res.Needs() {
		if other := inv.nodes[u]; other != nil && f(other) {
			return other
		}
	}
	return nil
}

// claim enters a node, and gives it the stored resource or pending create that it stands for.
func (inv *inventory) claim(n *node, aliases []*pulumirpc.Alias) diag.List {
	u := n.res.URN
	if inv.nodes[u] != nil {
		return sameURN(u)
	}
	inv.nodes[u] = n
	for name := range inv.formerNames(u, inv.nodes[n.res.Parent], aliases) {
		if p, ok := inv.pending[name]; ok && n.pending == nil {
			n.pending = &p
		}
		old := inv.live(name)
		if old == nil {
			continue
		}
		if old.claimedBy != "" {
			return diag.Errorf("Two resources claim the same one", "Both this resource and %s are, or are aliased to, %s.", old.claimedBy, name).About(u)
		}
		n.old = old
		old.claimedBy = u
		if name != u {
			n.former = name
			n.res.Aliases = []string{name}
			inv.renamed[name] = u
		}
		break
	}
	return nil
}

func sameURN(u string) diag.List {
	return diag.Errorf("Two resources have the same URN", "Give one of them another name or parent.").About(u)
}

// keepWithNeeds adds to a set an object and all that it needs.
func (inv *inventory) keepWithNeeds(kept map[*object]bool, o *object) {
	if !kept[o] {
		kept[o] = true
		inv.keepNamed(kept, o.Needs())
	}
}

func (inv *inventory) keepNamed(kept map[*object]bool, urns []string) {
	for _, u := range urns {
		for _, r := range inv.stored.Named(u) {
			inv.keepWithNeeds(kept, inv.byValue[r])
		}
	}
}

// heldByPending returns what the pending creates may depend on or replace.
func (inv *inventory) heldByPending() map[*object]bool {
	held := map[*object]bool{}
	for address, p := range inv.pending {
		r := record.FromPending(p)
		inv.stored.Mend(r)
		inv.keepNamed(held, append(r.Needs(), address))
	}
	return held
}
