package program

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// components follows the remote components and their children.
//
// A component may register a child at any time, so a child that has not come may
// be removed or merely late, and no wait can tell which. Each child therefore
// records the construction that made it: a digest of the component's type, name,
// inputs and plugin. A missing child is deleted only if that has changed.
type components struct {
	work  *work
	stack *inventory
	// byURN has the session of each Construct.
	byURN map[string]*session
}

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
func (c *components) noteMaker(n *node, r *request) {
	// A component registers itself, but whoever asked for it decides whether it exists.
	if own := c.byURN[n.res.URN]; own != nil {
		r = own.goal.request
	}
	switch {
	case r.from.goal != nil:
		n.res.MadeBy = r.within.goal.urn
		n.res.Construction = r.within.construction
	case n.construct != nil:
		n.res.Construction = byProgram
	}
}

// makerOf returns the Construct of this deployment that may yet register an object, or
// nil. outermost is the object, or that of its ancestors which would have to come first.
func (c *components) makerOf(o *object) (maker *session, outermost *record.Resource) {
	if len(c.byURN) == 0 || o.claimedBy != "" || o.Replaced != "" {
		return nil, nil
	}
	r := o.Resource
	for range deepestTree {
		if r == nil || r.Construction == byProgram {
			break
		}
		above := cmp.Or(r.MadeBy, r.Parent)
		if maker := c.byURN[c.stack.current(above)]; maker != nil {
			return maker, r
		}
		r = c.stack.stored.Live(above)
	}
	return nil, nil
}

// unchanged reports whether a Construct is the same as the one that registered a child.
func (c *components) unchanged(maker *session, child *record.Resource) bool {
	if child.Construction != "" {
		return child.Construction == maker.construction
	}
	// The child comes from Pulumi or an earlier release, so only the steps can tell of a change.
	for _, u := range []string{maker.goal.urn, maker.goal.provider.config.URN} {
		if n := c.stack.nodes[u]; n != nil && n.op != task.OpSame {
			return false
		}
	}
	return true
}

// working returns, sorted, the URNs of the components whose plugins have something under way.
func (c *components) working() []string {
	var urns []string
	for u, s := range c.byURN {
		if s.working {
			urns = append(urns, u)
		}
	}
	slices.Sort(urns)
	return urns
}

// finalQuiet is the least that all monitors must be silent before a run with a remote component goes on to its deletes.
const finalQuiet = time.Second

// quiet returns how long all monitors must be silent before the deletes begin.
func (c *components) quiet() time.Duration {
	if len(c.byURN) == 0 {
		return 0
	}
	missesChild := slices.ContainsFunc(c.stack.objects, func(o *object) bool {
		maker, _ := c.makerOf(o)
		return maker != nil
	})
	if missesChild || len(c.working()) > 0 {
		return max(finalQuiet, c.work.host.Run().Grace)
	}
	return finalQuiet
}

// mayBeLate returns a warning for an object that its component has no reason to have
// dropped, and nil for any other. working is what the method of that name gave.
func (c *components) mayBeLate(o *object, working []string) diag.List {
	maker, outermost := c.makerOf(o)
	if maker == nil {
		return nil
	}
	why := "Neither the component, its inputs nor its plugin have changed"
	if _, atWork := slices.BinarySearch(working, maker.goal.urn); atWork {
		why = "Its plugin is still at work"
	} else if !c.unchanged(maker, outermost) {
		return nil
	}
	return diag.Warningf("A component's child is missing, and is kept",
		"%s did not register it in time. %s, so the child may only be late. "+
			"To wait longer, raise `grace` in the policy's construct block. To delete it:\n  flotilla destroy -target '%s' -target-dependents",
		maker.goal.urn, why, o.URN).About(o.URN)
}

// noteWorking tells of the components that may still have been about to register a child.
func (c *components) noteWorking(working []string) {
	if len(working) == 0 {
		return
	}
	c.work.report.note(diag.Warningf("Flotilla cannot know whether all children were made",
		"After %s without a registration, the plugin of these components still had a timer, a process or a request under way:\n  %s\n"+
			"A child that it would have registered later is not made. Have the component return an output of that child, "+
			"or raise `grace` in the policy's construct block.", c.work.host.Run().Grace, strings.Join(working[:min(len(working), mostDiags)], "\n  ")))
}
