package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/bus"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/journal"
	"github.com/flotilla-iac/flotilla/internal/protocol"
	"github.com/flotilla-iac/flotilla/internal/state"
	"github.com/flotilla-iac/flotilla/internal/workspace"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

type route struct {
	roles []wire.Role
	serve func(*term, *bus.Incoming) (any, error)
}

// routes says who may ask for what. A worker has no way to read state.
var routes = map[string]route{}

func init() {
	handle((*term).locate, wire.Client, wire.Worker)
	handle((*term).late, wire.Client, wire.Worker)
	handle((*term).files, wire.Worker)
	handle((*term).start, wire.Client)
	handle((*term).follow, wire.Client)
	handle((*term).answer, wire.Client)
	handle((*term).stop, wire.Client)
	handle((*term).readState, wire.Client)
	handle((*term).writeState, wire.Client)
	handle((*term).query, wire.Client)
	handle((*term).enlist, wire.Client)
	handle((*term).renew, wire.Client)
}

func handle[Request bus.Body, Reply any](serve func(*term, wire.Peer, Request) (Reply, error), roles ...wire.Role) {
	routes[(*new(Request)).Kind()] = route{roles, func(t *term, in *bus.Incoming) (any, error) {
		var request Request
		if err := in.Decode(&request); err != nil {
			return nil, err
		}
		return serve(t, in.From, request)
	}}
}

func (t *term) receive(in *bus.Incoming) {
	if in.Kind == (protocol.Report{}).Kind() {
		var report protocol.Report
		if err := in.Decode(&report); err != nil {
			t.Log.Warn("message refused", "from", in.From.ID, "error", err)
		} else if r, driven := t.find(report.Run); driven {
			r.Report(in.From, report)
		}
		return
	}
	t.spawn(func() {
		value, err := t.route(in)
		if t.ctx.Err() != nil && err != nil || errors.Is(err, state.ErrFenced) {
			err = fmt.Errorf("%w: coordinator %s has lost its lease", bus.ErrUnreachable, t.owner.ID)
		} else if state.Full(err) {
			err = fmt.Errorf("the state store is full (%w): compact and defragment etcd or raise its quota, then disarm its alarm", err)
		}
		t.Bus.Reply(in, value, err)
	})
}

func (t *term) route(in *bus.Incoming) (any, error) {
	r, known := routes[in.Kind]
	switch {
	case !known:
		return nil, fmt.Errorf("coordinator %s does not know the request %q; it may be of an older release", t.owner.ID, in.Kind)
	case !slices.Contains(r.roles, in.From.Role):
		return nil, fmt.Errorf("a %s may not ask for %q", in.From.Role, in.Kind)
	case !t.Session.Valid():
		return nil, fmt.Errorf("%w: coordinator %s cannot reach etcd", bus.ErrUnreachable, t.owner.ID)
	}
	return r.serve(t, in)
}

func (t *term) files(from wire.Peer, request workspace.Request) (workspace.Response, error) {
	r, driven := t.find(request.Run)
	if !driven {
		return workspace.Response{}, bus.ErrUnreachable
	}
	return r.Files(from, request)
}

func (t *term) readState(_ wire.Peer, r protocol.ReadState) (engine.Snapshot, error) {
	if r.HeadOnly {
		revision, err := t.Store.Revision(t.ctx, r.Stack)
		return engine.Snapshot{Revision: revision}, err
	}
	stack, err := t.Store.Read(t.ctx, r.Stack, r.Version)
	return engine.Snapshot{Revision: stack.Revision, Records: stack.Records, Pending: stack.PendingList()}, err
}

func (t *term) query(_ wire.Peer, q protocol.Query) (any, error) {
	switch q.What {
	case protocol.QueryStacks:
		return t.Store.Stacks(t.ctx)
	case protocol.QueryWorkers:
		return t.workers()
	case protocol.QueryRuns:
		return t.Store.Runs(t.ctx)
	case protocol.QueryRun:
		return t.Store.Run(t.ctx, q.Name)
	case protocol.QueryJournal:
		entries, err := t.Store.Journal(t.ctx, q.Name)
		return withoutValues(entries), err
	case protocol.QueryLocks:
		return t.locks(), nil
	case protocol.QueryHistory:
		return t.Store.History(t.ctx, q.Name)
	}
	return nil, fmt.Errorf("coordinator %s cannot list %q; it may be of an older release", t.owner.ID, q.What)
}

func (t *term) workers() ([]protocol.Worker, error) {
	_, err := t.Roster.Refresh(t.ctx)
	workers := []protocol.Worker{}
	for _, m := range t.Roster.List() {
		if m.Peer.Role == wire.Worker {
			workers = append(workers, m.Worker)
		}
	}
	return workers, err
}

func (t *term) locks() []protocol.Lock {
	tickets := func(from []lease.Ticket) []protocol.Ticket {
		list := []protocol.Ticket{}
		for _, ticket := range from {
			list = append(list, protocol.Ticket{
				Run: runOf(ticket.ID), Address: ticket.Label, Worker: strings.TrimPrefix(ticket.Holder, protocol.WorkersPrefix), Quarantined: ticket.Quarantined,
			})
		}
		return list
	}
	locks := []protocol.Lock{}
	for _, lock := range t.Permits.List() {
		limit, key, _ := strings.Cut(lock.Label, " ")
		locks = append(locks, protocol.Lock{Limit: limit, Key: key, Max: lock.Max, Holders: tickets(lock.Holders), Waiters: tickets(lock.Waiters)})
	}
	slices.SortStableFunc(locks, func(a, b protocol.Lock) int { return strings.Compare(a.Limit+" "+a.Key, b.Limit+" "+b.Key) })
	return locks
}

func withoutValues(entries []journal.Entry) (bare []journal.Entry) {
	for _, e := range entries {
		if e.End != nil {
			for i, v := range e.End.Verdicts {
				e.End.Verdicts[i] = journal.Verdict{Again: v.Again, Status: v.Status}
			}
		}
		if e.Edit == "" {
			bare = append(bare, journal.Entry{Intent: e.Intent, End: e.End})
		}
	}
	return bare
}
