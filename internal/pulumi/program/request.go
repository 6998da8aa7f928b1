package program

import (
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// request is an ask that user code waits on. It ends with answer or refuse.
type request struct {
	sessions *sessions
	// id is its session's key and its place there, and so the same after a takeover.
	id string
	// from is the session by whose monitor it came.
	from  *session
	reply func(task.Reply)
	// within is the innermost session that it belongs to.
	within *session
	// holds has the sessions whose barriers wait for it.
	holds []*session
}

// handle decodes a request, and puts it under the barriers of the monitor that
// it came by and of its parent. Some SDKs send a child to another Construct's monitor.
func handle[T any, P interface {
	*T
	proto.Message
}](r *request, body []byte, serve func(*request, P)) {
	ss := r.sessions
	message := P(new(T))
	if err := proto.Unmarshal(body, message); err != nil {
		ss.work.failf(r.from.address, "A monitor's request cannot be read", "%v", err)
		return
	}
	parent := ""
	if child, ok := any(message).(interface{ GetParent() string }); ok {
		parent = child.GetParent()
	}
	ss.unanswered++
	ss.activity++
	r.within = r.from
	r.hold(r.from)
	ss.afterDone(parent, func() {
		if n := ss.stack.nodes[parent]; n != nil && n.construct != nil {
			if n.construct.depth >= r.from.depth {
				r.within = n.construct
			}
			r.hold(n.construct)
		}
		serve(r, message)
	})
}

// hold makes the open barriers of a session and of those around it wait for the request.
func (r *request) hold(s *session) {
	for ; s.outer != nil; s = s.outer {
		if s.closed || s.children[r.id] {
			continue
		}
		s.children[r.id] = true
		s.activity++
		r.holds = append(r.holds, s)
		if s.barrier != nil {
			s.barrier.Add(r.id)
		}
	}
}

func (r *request) pathSource() pathSource {
	if r.from.seat.Local {
		return fromProgram
	}
	return fromWorker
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
	r.sessions.unanswered--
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
