package coordinator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// query is one kind of messages.Query.
type query struct {
	may   rule[messages.Query]
	serve func(r *rights, from wire.Peer, name string) (any, error)
}

var queries = map[string]query{
	messages.QueryStacks:  {anyone[messages.Query], func(r *rights, _ wire.Peer, _ string) (any, error) { return r.stacks() }},
	messages.QueryWorkers: {anyone[messages.Query], func(r *rights, _ wire.Peer, _ string) (any, error) { return r.workers() }},
	messages.QueryRuns:    {anyone[messages.Query], func(r *rights, _ wire.Peer, _ string) (any, error) { return r.runs() }},
	messages.QueryLocks:   {anyone[messages.Query], func(r *rights, _ wire.Peer, _ string) (any, error) { return r.locks(), nil }},
	messages.QueryRun: {maySeeNamedRun, func(r *rights, _ wire.Peer, run string) (any, error) {
		return r.term.Store.Run(r.term.ctx, run)
	}},
	messages.QueryJournal: {maySeeNamedRun, func(r *rights, _ wire.Peer, run string) (any, error) {
		entries, err := r.term.Store.Journal(r.term.ctx, run)
		return withoutValues(entries), err
	}},
	messages.QueryWriters: {mayReadNamedStack, func(r *rights, from wire.Peer, stack string) (any, error) {
		return r.term.writers(from, stack)
	}},
	messages.QueryHistory: {mayReadNamedStack, func(r *rights, _ wire.Peer, stack string) (any, error) {
		return r.term.Store.History(r.term.ctx, stack)
	}},
}

func mayQuery(r *rights, from wire.Peer, q messages.Query) error {
	known, has := queries[q.What]
	if !has {
		return fmt.Errorf("coordinator %s cannot list %q; it may be of an older release", r.term.owner.ID, q.What)
	}
	return known.may(r, from, q)
}

func (t *term) query(from wire.Peer, q messages.Query) (any, error) {
	return queries[q.What].serve(t.rightsOf(from.User), from, q.Name)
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
