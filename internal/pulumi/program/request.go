package program

import (
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// request is an ask that user code waits on.
type request struct {
	d     *deployment
	id    string
	from  *session
	reply func(task.Reply)
	// within is the innermost session that it belongs to, and holds all whose barriers wait for it.
	within *session
	holds  []*session
}

// handle decodes a request, and puts it under the barriers of the monitor that
// it came by and of its parent. Some SDKs send a child to another Construct's monitor.
func handle[T any, P interface {
	*T
	proto.Message
}](r *request, body []byte, serve func(*request, P)) {
	d, message := r.d, P(new(T))
	if err := proto.Unmarshal(body, message); err != nil {
		d.failf(r.from.address, "A monitor's request cannot be read", "%v", err)
		return
	}
	parent := ""
	if child, ok := any(message).(interface{ GetParent() string }); ok {
		parent = child.GetParent()
	}
	d.open++
	d.activity++
	r.within = r.from
	r.hold(r.from)
	d.afterParent(parent, func() {
		if n := d.nodes[parent]; n != nil && n.construct != nil {
			if n.construct.depth >= r.from.depth {
				r.within = n.construct
			}
			r.hold(n.construct)
		}
		serve(r, message)
	})
}

func (r *request) pathSource() pathSource {
	if r.from.seat.Local {
		return fromProgram
	}
	return fromWorker
}

func (r *request) hold(s *session) {
	for ; s.outer != nil; s = s.outer {
		if !s.closed && !s.children[r.id] {
			s.children[r.id] = true
			s.activity++
			r.holds = append(r.holds, s)
			if s.barrier != nil {
				s.barrier.Add(r.id)
			}
		}
	}
}

// parentPatience covers a replay, in which one monitor's asks may overtake another's.
const parentPatience = 30 * time.Second

func (d *deployment) afterParent(parent string, then func()) {
	if n := d.nodes[parent]; parent == "" || n != nil && n.done {
		then()
		return
	}
	d.strays[parent] = append(d.strays[parent], then)
	check := func() {
		if d.nodes[parent] == nil && !d.ended {
			d.failf(parent, "A parent is missing", "A resource names this one as its parent, but it was never registered.")
			d.advance()
		}
	}
	if len(d.constructs) == 0 {
		check()
	} else {
		d.host.After(parentPatience, check)
	}
}

func (d *deployment) serve(r *request, ask *task.Ask) {
	switch {
	case d.ended:
		r.reply(task.Reply{Error: "the run has ended"})
	case d.halted:
	case d.deleting && ask.Kind == task.AskRegister:
		var req pulumirpc.RegisterResourceRequest
		_ = proto.Unmarshal(ask.Body, &req)
		d.failf(r.from.address, "A resource was registered too late",
			"%s %q came after the deletes had begun, and no more are started. Have the component wait for its children, "+
				"or raise `settle` or `grace` in the policy's construct block.", req.Type, req.Name)
	case d.deleting:
		r.reply(task.Reply{Error: "the program has ended"})
	default:
		d.dispatch(r, ask)
	}
}

func (d *deployment) dispatch(r *request, ask *task.Ask) {
	switch ask.Kind {
	case task.AskRegister:
		handle(r, ask.Body, d.register)
	case task.AskRead:
		handle(r, ask.Body, d.readResource)
	case task.AskOutputs:
		handle(r, ask.Body, d.registerOutputs)
	case task.AskInvoke:
		handle(r, ask.Body, d.invoke)
	case task.AskCall:
		handle(r, ask.Body, d.callMethod)
	case task.AskPackage:
		handle(r, ask.Body, d.registerPackage)
	case task.AskRequires:
		handle(r, ask.Body, d.require)
	case task.AskTransform:
		handle(r, ask.Body, func(r *request, c *pulumirpc.Callback) {
			d.transforms = append(d.transforms, callback{c, r.from})
			r.answer(nil)
		})
	case task.AskInvokeTransform:
		handle(r, ask.Body, func(r *request, c *pulumirpc.Callback) {
			d.invokeTransforms = append(d.invokeTransforms, callback{c, r.from})
			r.answer(nil)
		})
	default:
		d.failf(r.from.address, "A monitor's request cannot be read", "The coordinator knows no %q; is it older than the worker?", ask.Kind)
	}
}

func (r *request) answer(response proto.Message) {
	body, err := proto.Marshal(response)
	if err != nil {
		r.refuse(err)
		return
	}
	r.finish(task.Reply{Body: body})
}

// refuse gives user code an error that it may handle.
func (r *request) refuse(err error) { r.finish(task.Reply{Error: err.Error()}) }

func (r *request) finish(reply task.Reply) {
	r.reply(reply)
	r.d.open--
	for _, s := range r.holds {
		delete(s.children, r.id)
		if s.barrier != nil {
			s.barrier.Done(r.id)
		}
		if then := s.onDrain; then != nil && len(s.children) == 0 {
			s.onDrain = nil
			then()
		}
	}
}
