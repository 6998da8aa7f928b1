package program

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// A remote component may register a child at any time, so a child that has not
// come may be removed or merely late, and no wait can tell which. Each child
// therefore records the construction that made it: a digest of the component's
// type, name, inputs and plugin. A missing child is deleted only if that has changed.

// byProgram is the construction of what the program itself registers within a remote component.
const byProgram = "program"

func digest(parts ...any) string {
	sum := sha256.Sum256(task.Encode(parts))
	return hex.EncodeToString(sum[:16])
}

// construction digests a remote registration. Its worker adds what it knows of the plugin.
func (g *goal) construction() string {
	config := g.provider.config.Inputs
	return digest(g.req.Type, g.req.Name, value.Plain(g.inputs), config["version"], config[task.Internal])
}

// noteMaker records in a node which Construct has registered it.
func noteMaker(n *node, r *request) {
	// A component registers itself, but whoever asked for it decides whether it exists.
	if g := r.within.goal; g != nil && g.urn == n.res.URN {
		r = g.request
	} else if g := r.from.goal; g != nil && g.urn == n.res.URN {
		r = g.request
	}
	switch {
	case r.from.goal != nil:
		maker := r.within
		n.res.MadeBy = maker.goal.urn
		n.res.Construction = maker.construction
	case n.construct != nil:
		n.res.Construction = byProgram
	}
}

// makerOf returns the Construct of this deployment that may yet register a stored
// resource, or nil. outermost is the resource itself, or that of its ancestors which
// the Construct would have to register first.
func (d *deployment) makerOf(r *record.Resource) (maker *session, outermost *record.Resource) {
	for range deepestTree {
		if r == nil || r.Construction == byProgram {
			break
		}
		above := cmp.Or(r.MadeBy, r.Parent)
		if maker := d.constructs[d.current(above)]; maker != nil {
			return maker, r
		}
		r = d.stack.Live(above)
	}
	return nil, nil
}

func (o *object) unregistered() bool { return o.claimedBy == "" && o.Replaced == "" }

// missesChild reports whether a remote component is back without a child that it had.
func (d *deployment) missesChild() bool {
	return slices.ContainsFunc(d.objects, func(o *object) bool {
		if !o.unregistered() {
			return false
		}
		maker, _ := d.makerOf(o.Resource)
		return maker != nil
	})
}

// mayBeLate returns the component that has no reason to have dropped an object, or nil.
func (d *deployment) mayBeLate(o *object) *session {
	if len(d.constructs) == 0 || !o.unregistered() {
		return nil
	}
	maker, outermost := d.makerOf(o.Resource)
	switch {
	case maker == nil, maker.working, outermost.Construction == maker.construction:
		return maker
	case outermost.Construction != "":
		return nil
	}
	// It comes from Pulumi or an earlier release, so only the steps can tell of a change.
	for _, u := range []string{maker.goal.urn, maker.goal.provider.config.URN} {
		if n := d.nodes[u]; n != nil && n.op != task.OpSame {
			return nil
		}
	}
	return maker
}

// keepLateChildren keeps and names the doomed that may be merely late, with all that they need.
func (d *deployment) keepLateChildren(kept map[*object]bool, doomed []*object) {
	late := map[*object]bool{}
	for _, o := range doomed {
		maker := d.mayBeLate(o)
		if maker == nil {
			continue
		}
		d.keepWithNeeds(late, o)
		why := "Neither the component, its inputs nor its plugin have changed"
		if maker.working {
			why = "Its plugin is still at work"
		}
		d.note(diag.Warningf("A component's child is missing, and is kept",
			"%s did not register it in time. %s, so the child may only be late. "+
				"To wait longer, raise `grace` in the policy's construct block. To delete it:\n  flotilla destroy -target '%s' -target-dependents",
			maker.goal.urn, why, o.URN).About(o.URN))
	}
	origins := map[string]bool{}
	for o := range late {
		origins[o.origin] = true
	}
	for _, o := range doomed {
		if origins[o.origin] && o.Managed() && d.mayBeLate(o) == nil {
			d.note(diag.Warningf("The resource is not deleted yet", "A component's missing child, which is kept, needs it.").About(o.URN))
		}
	}
	maps.Copy(kept, late)
}

// noteWorking tells of the components that may still have been about to register a child.
func (d *deployment) noteWorking() {
	var working []string
	for _, u := range slices.Sorted(maps.Keys(d.constructs)) {
		if d.constructs[u].working {
			working = append(working, u)
		}
	}
	if len(working) > 0 {
		d.note(diag.Warningf("Flotilla cannot know whether all children were made",
			"After %s without a registration, the plugin of these components still had a timer, a process or a request under way:\n  %s\n"+
				"A child that it would have registered later is not made. Have the component return an output of that child, "+
				"or raise `grace` in the policy's construct block.", d.host.Run().Grace, strings.Join(working[:min(len(working), mostDiags)], "\n  ")))
	}
}

func (d *deployment) anyWorking() bool {
	for _, s := range d.constructs {
		if s.working {
			return true
		}
	}
	return false
}
