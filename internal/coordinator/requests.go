package coordinator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

type route struct {
	roles []wire.Role
	serve func(*term, *rpc.Incoming) (any, error)
}

// rule refuses a request that its user has no right to; see rules.go.
type rule[Request any] func(*rights, wire.Peer, Request) error

// routes says who may ask for what. A worker has no way to read state.
var routes = map[string]route{}

func init() {
	handle((*term).locate, anyone, wire.Client, wire.Worker)
	handle((*term).late, mayReportLate, wire.Client, wire.Worker)
	handle((*term).files, anyone, wire.Worker)
	handle((*term).passLog, anyone, wire.Worker)
	handle((*term).start, mayStart, wire.Client)
	handle((*term).follow, mayFollow, wire.Client)
	handle((*term).readLog, mayReadLog, wire.Client)
	handle((*term).answer, mayAnswer, wire.Client)
	handle((*term).decide, mayDecide, wire.Client)
	handle((*term).stop, mayStop, wire.Client)
	handle((*term).readState, mayReadState, wire.Client)
	handle((*term).writeState, mayWriteState, wire.Client)
	handle((*term).query, mayQuery, wire.Client)
	handle((*term).overview, anyone, wire.Client)
	handle((*term).watch, mayWatch, wire.Client)
	handle((*term).readAudit, anyone, wire.Client)
	handle((*term).enlist, anyone, wire.Client)
	handle((*term).renew, anyone, wire.Client, wire.Worker)
	handle((*term).etcdDown, anyone, wire.Client, wire.Worker)
}

func handle[Request rpc.Body, Reply any](serve func(*term, wire.Peer, Request) (Reply, error), may rule[Request], roles ...wire.Role) {
	routes[(*new(Request)).Kind()] = route{roles, func(t *term, in *rpc.Incoming) (any, error) {
		var request Request
		if err := in.Decode(&request); err != nil {
			return nil, err
		}
		if err := may(t.rightsOf(in.From.User), in.From, request); err != nil {
			return nil, err
		}
		return serve(t, in.From, request)
	}}
}

// Requests names all that a coordinator serves: each kind, and for a query "query WHAT".
func Requests() (names []string) {
	for kind := range routes {
		if kind != (messages.Query{}).Kind() {
			names = append(names, kind)
		}
	}
	for what := range queries {
		names = append(names, "query "+what)
	}
	slices.Sort(names)
	return names
}

func (t *term) receive(in *rpc.Incoming) {
	if in.Kind == (messages.Report{}).Kind() {
		var report messages.Report
		if err := in.Decode(&report); err != nil {
			t.Log.Warn("message refused", "from", in.From.ID, "error", err)
		} else if r, driven := t.find(report.Run); driven {
			r.Report(in.From, report)
		}
		return
	}
	t.spawn(func() {
		value, err := t.route(in)
		err = t.noted(in.From.User, err)
		if t.ctx.Err() != nil && err != nil || errors.Is(err, state.ErrFenced) {
			err = fmt.Errorf("%w: coordinator %s has lost its lease", rpc.ErrUnreachable, t.owner.ID)
		} else if state.Full(err) {
			err = fmt.Errorf("the state store is full (%w): compact and defragment etcd or raise its quota, then disarm its alarm", err)
		}
		t.Bus.Reply(in, value, err)
	})
}

func (t *term) route(in *rpc.Incoming) (any, error) {
	r, known := routes[in.Kind]
	switch {
	case !known:
		return nil, fmt.Errorf("coordinator %s does not know the request %q; it may be of an older release", t.owner.ID, in.Kind)
	case !slices.Contains(r.roles, in.From.Role):
		return nil, &refusal{why: fmt.Sprintf("a %s may not ask for %q", in.From.Role, in.Kind)}
	case !t.Session.Valid() && in.Kind != (messages.EtcdDown{}).Kind():
		return nil, fmt.Errorf("%w: coordinator %s cannot reach etcd", rpc.ErrUnreachable, t.owner.ID)
	}
	return r.serve(t, in)
}

func (t *term) files(from wire.Peer, request files.Request) (files.Response, error) {
	r, driven := t.find(request.Run)
	if !driven {
		return files.Response{}, rpc.ErrUnreachable
	}
	return r.Files(from, request)
}

func (t *term) readState(from wire.Peer, request messages.ReadState) (engine.Snapshot, error) {
	if request.HeadOnly {
		revision, err := t.Store.Revision(t.ctx, request.Stack)
		return engine.Snapshot{Revision: revision}, err
	}
	stack, err := t.Store.Read(t.ctx, request.Stack, request.Version)
	if err != nil || stack.Revision == 0 {
		return engine.Snapshot{Records: stack.Records}, err
	}
	// The rule is asked again, since the stack may have been made after it was first.
	r := t.rightsOf(from.User)
	snapshot := engine.Snapshot{Revision: stack.Revision, Records: stack.Records, Pending: stack.PendingList()}
	action := journal.AuditReadState
	err = r.need(access.Read, request.Stack)
	if errors.Is(err, engine.ErrRefused) && request.OutputsSuffice && request.Version == 0 {
		snapshot = engine.Snapshot{Revision: stack.Revision, Records: t.outputs(stack.Records)}
		action = journal.AuditReadOutputs
		err = r.need(access.Outputs, request.Stack)
	}
	if err != nil {
		return engine.Snapshot{}, err
	}
	return snapshot, t.auditRead(from, journal.Audit{Action: action, Stacks: []string{request.Stack}})
}
