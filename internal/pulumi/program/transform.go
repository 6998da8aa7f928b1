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

// each runs the callbacks in turn. It makes Sessions of them, which hold no
// slot, because a transform may wait for an invoke.
func (d *deployment) each(r *request, address string, callbacks []callback, ask func() proto.Message, take func([]byte) error, then func()) {
	var next func(i int)
	next = func(i int) {
		if i == len(callbacks) {
			then()
			return
		}
		c := callbacks[i]
		message, err := proto.Marshal(ask())
		if err != nil {
			d.failf(address, "A transform failed", "%v", err)
			return
		}
		d.host.Call(engine.Call{
			Key: r.id + "/transform/" + strconv.Itoa(i), Provider: c.owner.seat, Effect: engine.Session, Address: address, Parent: c.owner.key,
			Payload: task.Encode(task.Job{Callback: &task.CallbackJob{Session: c.owner.key, Target: c.Target, Token: c.Token, Request: message}}),
		}, func(o engine.Outcome) {
			if d.halted || !d.succeeded(o, address) {
				d.advance()
				return
			}
			if err := take(o.Data); err != nil {
				d.failf(address, "A transform failed", "%v", err)
			} else {
				next(i + 1)
			}
			d.advance()
		})
	}
	next(0)
}

// transform applies a resource's own transforms, then its ancestors', then the stack's.
func (d *deployment) transform(g *goal, then func()) {
	all := g.transforms
	if g.parent != nil {
		all = slices.Concat(all, g.parent.transforms)
	}
	if all = slices.Concat(all, d.transforms); len(all) == 0 {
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
	d.each(g.request, g.urn, all, func() proto.Message {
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

func (d *deployment) transformInvoke(r *request, req *pulumirpc.ResourceInvokeRequest, then func()) {
	d.each(r, req.Tok, d.invokeTransforms, func() proto.Message {
		return &pulumirpc.TransformInvokeRequest{Token: req.Tok, Args: req.Args, Options: &pulumirpc.TransformInvokeOptions{
			Provider: req.Provider, Version: req.Version, PluginDownloadUrl: req.PluginDownloadURL, PluginChecksums: req.PluginChecksums}}
	}, func(data []byte) error {
		var resp pulumirpc.TransformInvokeResponse
		err := proto.Unmarshal(data, &resp)
		if resp.Args != nil {
			req.Args = resp.Args
		}
		if o := resp.Options; o != nil {
			req.Provider, req.Version, req.PluginDownloadURL, req.PluginChecksums = o.Provider, o.Version, o.PluginDownloadUrl, o.PluginChecksums
		}
		return err
	}, then)
}
