package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

type route struct {
	roles []wire.Role
	serve func(*term, *rpc.Incoming) (any, error)
}

// routes says who may ask for what. A worker has no way to read state.
var routes = map[string]route{}

func init() {
	handle((*term).locate, wire.Client, wire.Worker)
	handle((*term).late, wire.Client, wire.Worker)
	handle((*term).files, wire.Worker)
	handle((*term).passLog, wire.Worker)
	handle((*term).start, wire.Client)
	handle((*term).follow, wire.Client)
	handle((*term).answer, wire.Client)
	handle((*term).stop, wire.Client)
	handle((*term).readState, wire.Client)
	handle((*term).writeState, wire.Client)
	handle((*term).query, wire.Client)
	handle((*term).enlist, wire.Client)
	handle((*term).renew, wire.Client, wire.Worker)
	handle((*term).etcdDown, wire.Client, wire.Worker)
}

func handle[Request rpc.Body, Reply any](serve func(*term, wire.Peer, Request) (Reply, error), roles ...wire.Role) {
	routes[(*new(Request)).Kind()] = route{roles, func(t *term, in *rpc.Incoming) (any, error) {
		var request Request
		if err := in.Decode(&request); err != nil {
			return nil, err
		}
		return serve(t, in.From, request)
	}}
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
		return nil, fmt.Errorf("a %s may not ask for %q", in.From.Role, in.Kind)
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

func (t *term) readState(_ wire.Peer, r messages.ReadState) (engine.Snapshot, error) {
	if r.HeadOnly {
		revision, err := t.Store.Revision(t.ctx, r.Stack)
		return engine.Snapshot{Revision: revision}, err
	}
	stack, err := t.Store.Read(t.ctx, r.Stack, r.Version)
	return engine.Snapshot{Revision: stack.Revision, Records: stack.Records, Pending: stack.PendingList()}, err
}

func (t *term) query(from wire.Peer, q messages.Query) (any, error) {
	switch q.What {
	case messages.QueryStacks:
		return t.Store.Stacks(t.ctx)
	case messages.QueryWorkers:
		return t.workers()
	case messages.QueryRuns:
		return t.Store.Runs(t.ctx)
	case messages.QueryRun:
		return t.Store.Run(t.ctx, q.Name)
	case messages.QueryJournal:
		entries, err := t.Store.Journal(t.ctx, q.Name)
		return withoutValues(entries), err
	case messages.QueryWriters:
		return t.writers(from, q.Name)
	case messages.QueryLocks:
		return t.locks(), nil
	case messages.QueryHistory:
		return t.Store.History(t.ctx, q.Name)
	}
	return nil, fmt.Errorf("coordinator %s cannot list %q; it may be of an older release", t.owner.ID, q.What)
}

func (t *term) workers() ([]messages.Worker, error) {
	_, err := t.Roster.Refresh(t.ctx)
	workers := []messages.Worker{}
	for _, m := range t.Roster.List() {
		if m.Peer.Role == wire.Worker && !m.Away {
			workers = append(workers, m.Worker)
		}
	}
	return workers, err
}

func (t *term) writers(from wire.Peer, stack string) ([]engine.Writer, error) {
	if err := t.noticeRestore(t.ctx); err != nil {
		return nil, err
	}
	restore, err := t.Store.LatestRestore(t.ctx, stack)
	if err != nil {
		return nil, err
	}
	runs, err := t.Store.Runs(t.ctx)
	writers := []engine.Writer{}
	for _, run := range runs {
		// A run from before a restore may have got further than etcd now says, so it vouches for nothing.
		forgotten := !run.Ended.IsZero() && run.Started.Before(restore.Noticed)
		if _, has := run.FolderOf(stack); has && run.Changes && !forgotten {
			writers = append(writers, engine.Writer{Run: run.ID, Command: run.Command, Open: run.Ended.IsZero(), Own: run.Client == from})
		}
	}
	return writers, err
}

func (t *term) locks() []messages.Lock {
	tickets := func(from []lease.Ticket) []messages.Ticket {
		list := []messages.Ticket{}
		for _, ticket := range from {
			list = append(list, messages.Ticket{
				Run: runOf(ticket.ID), Address: ticket.Label, Worker: strings.TrimPrefix(ticket.Holder, messages.WorkersPrefix), Quarantined: ticket.Quarantined,
			})
		}
		return list
	}
	locks := []messages.Lock{}
	for _, lock := range t.Permits.List() {
		limit, key, _ := strings.Cut(lock.Label, " ")
		l := messages.Lock{Limit: limit, Key: key, Max: lock.Max, Holders: tickets(lock.Holders), Waiters: tickets(lock.Waiters)}
		if strings.HasPrefix(lock.Key, sched.RatePrefix) {
			// A rate's ticket is in use from its turn on, without being taken.
			all := slices.Concat(l.Holders, l.Waiters)
			inUse := min(len(all), lock.Max)
			l.Rate = true
			l.Holders = append([]messages.Ticket{}, all[:inUse]...)
			l.Waiters = append([]messages.Ticket{}, all[inUse:]...)
		}
		locks = append(locks, l)
	}
	slices.SortStableFunc(locks, func(a, b messages.Lock) int { return strings.Compare(a.Limit+" "+a.Key, b.Limit+" "+b.Key) })
	return locks
}

func withoutValues(entries []journal.Entry) (bare []journal.Entry) {
	for _, e := range entries {
		if e.End != nil {
			for i, v := range e.End.Verdicts {
				e.End.Verdicts[i] = journal.Verdict{Again: v.Again, Status: v.Status}
			}
		}
		if e.Intent != nil || e.End != nil {
			bare = append(bare, journal.Entry{Intent: e.Intent, End: e.End, Folder: e.Folder})
		}
	}
	return bare
}
