package program

import (
	"slices"
	"strconv"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// callback is a function in the process behind a session.
type callback struct {
	*pulumirpc.Callback
	owner *session
}

// call makes a Session of the callback, which holds no slot, because it may wait for an invoke.
func (c callback) call(key, address string, request proto.Message) (engine.Call, error) {
	message, err := proto.Marshal(request)
	job := &task.CallbackJob{Session: c.owner.key, Target: c.Target, Token: c.Token, Request: message}
	return engine.Call{Key: key, Provider: c.owner.seat, Effect: engine.Session, Address: address, Parent: c.owner.key,
		Payload: task.Encode(task.Job{Callback: job})}, err
}

// transforms runs the functions with which user code rewrites registrations and invokes.
type transforms struct {
	work *work
	// These are the stack's, in the order of their registration.
	forResources, forInvokes []callback
}

func (t *transforms) addForResources(r *request, c *pulumirpc.Callback) {
	t.forResources = append(t.forResources, callback{c, r.from})
	r.answer(nil)
}

func (t *transforms) addForInvokes(r *request, c *pulumirpc.Callback) {
	t.forInvokes = append(t.forInvokes, callback{c, r.from})
	r.answer(nil)
}

// each runs the callbacks in turn.
func (t *transforms) each(r *request, address string, callbacks []callback, ask func() proto.Message, take func([]byte) error, then func()) {
	var next func(i int)
	next = func(i int) {
		if i == len(callbacks) {
			then()
			return
		}
		c, err := callbacks[i].call(r.id+"/transform/"+strconv.Itoa(i), address, ask())
		if err != nil {
			t.work.failf(address, "A transform failed", "%v", err)
			return
		}
		t.work.host.Call(c, func(o engine.Outcome) {
			defer t.work.advance()
			if t.work.halted {
				return
			}
			t.work.hear(o, address)
			if o.Status != engine.OK {
				return
			}
			if err := take(o.Data); err != nil {
				t.work.failf(address, "A transform failed", "%v", err)
				return
			}
			next(i + 1)
		})
	}
	next(0)
}

// applyToResource runs a resource's own transforms, then its ancestors', then the stack's.
func (t *transforms) applyToResource(g *goal, then func()) {
	all := g.transforms
	if g.parent != nil {
		all = slices.Concat(all, g.parent.transforms)
	}
	all = slices.Concat(all, t.forResources)
	if len(all) == 0 {
		then()
		return
	}
	g.inputs = value.AsOutputs(g.inputs)
	// With transforms of its own, a resource's inputs carry their sources, which thus follow a value that is moved.
	if len(g.req.Transforms) > 0 {
		for name, v := range g.inputs {
			g.inputs[name] = value.DependOn(v, g.sources[name])
		}
		clear(g.sources)
	}
	t.each(g.request, g.urn, all, func() proto.Message {
		return &pulumirpc.TransformRequest{Type: g.req.Type, Name: g.req.Name, Custom: g.req.Custom, Parent: g.req.Parent,
			Properties: value.ToStruct(g.inputs), Options: g.options}
	}, func(data []byte) error {
		var resp pulumirpc.TransformResponse
		err := proto.Unmarshal(data, &resp)
		if resp.Properties != nil {
			g.inputs = value.FromStruct(resp.Properties)
		}
		if resp.Options != nil {
			g.options = resp.Options
		}
		return err
	}, then)
}

func (t *transforms) applyToInvoke(r *request, req *pulumirpc.ResourceInvokeRequest, then func()) {
	t.each(r, req.Tok, t.forInvokes, func() proto.Message {
		return &pulumirpc.TransformInvokeRequest{Token: req.Tok, Args: req.Args, Options: &pulumirpc.TransformInvokeOptions{
			Provider: req.Provider, Version: req.Version, PluginDownloadUrl: req.PluginDownloadURL, PluginChecksums: req.PluginChecksums}}
	}, func(data []byte) error {
		var resp pulumirpc.TransformInvokeResponse
		err := proto.Unmarshal(data, &resp)
		if resp.Args != nil {
			req.Args = resp.Args
		}
		if o := resp.Options; o != nil {
			req.Provider = o.Provider
			req.Version = o.Version
			req.PluginDownloadURL = o.PluginDownloadUrl
			req.PluginChecksums = o.PluginChecksums
		}
		return err
	}, then)
}
