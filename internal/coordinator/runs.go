package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/coordinator/run"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// keepFeed is how long an ended run's last events wait for its followers.
const keepFeed = time.Minute

// claim reserves a run for one goroutine, and reports whether it was free.
func (t *term) claim(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	was := t.claimed[id]
	t.claimed[id] = true
	return !was
}

func (t *term) unclaim(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.claimed, id)
}

// find returns a run that this term drives or has just ended, or nil.
func (t *term) find(id string) (r *run.Run, driven bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.runs[id], t.runs[id] != nil && t.claimed[id]
}

func checkNames(runID, stack string, changes bool) error {
	switch {
	case !messages.ValidID(runID):
		return fmt.Errorf("%q is not a run's id", runID)
	case changes && stack == engine.NoStack:
		return fmt.Errorf("%q cannot name a stack", stack)
	case changes && stack == "", len(stack) > 200:
		return errors.New("a stack's name must have between 1 and 200 bytes")
	}
	return nil
}

// stacksOf names the stacks of an estate by their folders. It is nil for any other run.
func stacksOf(s messages.Start) (map[string]string, error) {
	parts := s.Request.Parts
	if len(parts) == 0 {
		return nil, nil
	}
	if len(parts) > engine.MaxParts {
		return nil, fmt.Errorf("a run may have %d stacks, and this one has %d", engine.MaxParts, len(parts))
	}
	stacks, named := map[string]string{}, map[string]bool{}
	for _, part := range parts {
		if err := checkNames(s.Run, part.Stack, true); err != nil {
			return nil, err
		}
		if !fs.ValidPath(part.Folder) || stacks[part.Folder] != "" || named[part.Stack] {
			return nil, fmt.Errorf("the stack %q in the folder %q is outside the run's folder, or is in the run twice", part.Stack, part.Folder)
		}
		stacks[part.Folder] = part.Stack
		named[part.Stack] = true
	}
	return stacks, nil
}

func (t *term) start(from wire.Peer, s messages.Start) (none messages.Empty, err error) {
	req := s.Request
	if err := checkNames(s.Run, req.Stack, req.Changes); err != nil {
		return none, err
	}
	stacks, err := stacksOf(s)
	if err != nil {
		return none, err
	}
	if !slices.Contains(t.languages, req.Language) {
		return none, fmt.Errorf("coordinator %s does not know the language %q; it may be of an older release", t.owner.ID, req.Language)
	}
	if err := t.refuseUnchecked(req); err != nil {
		return none, err
	}
	saved := map[string][]byte{}
	if !t.Embedded {
		if saved[run.RequestName], err = run.StoredRequest(req); err != nil {
			return none, err
		}
	}
	if !t.claim(s.Run) {
		if _, driven := t.find(s.Run); driven {
			return none, nil
		}
		return none, rpc.ErrUnreachable
	}
	info := journal.Run{
		ID: s.Run, Stack: req.Stack, Stacks: stacks, Needs: engine.NeedsOf(req.Parts), Language: req.Language, Command: req.Command, Status: journal.Planning, Host: s.Host,
		Started: time.Now().UTC(), Client: from, Changes: req.Changes, Parallelism: req.Parallelism, Trace: s.Trace, Recording: true,
	}
	if req.Changes {
		info.Review = t.reviewFor(stacksIn(info)...)
	}
	hold, err := t.beginSettled(info, saved)
	if err != nil {
		if t.unclaim(s.Run); errors.Is(err, state.ErrExists) {
			return none, nil
		}
		return none, err
	}
	if err := t.auditRun(from.User, journal.AuditRan, info, req.Command); err != nil {
		// The run is left to be taken over.
		t.unclaim(s.Run)
		return none, err
	}
	r := t.register(hold)
	t.spawn(func() { _ = t.drive(r, &req) }) // drive logs, and the run is left to be taken over
	return none, nil
}

func (t *term) register(hold *state.Log) *run.Run {
	r := run.New(t.ctx, &t.Shared, hold)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.runs[r.Info().ID] = r
	return r
}

// drive takes a claimed run as far as this term can.
func (t *term) drive(r *run.Run, request *engine.Request) error {
	id := r.Info().ID
	forget := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.runs[id] == r {
			delete(t.runs, id)
		}
	}
	err := r.Drive(request)
	switch {
	case err == nil:
		time.AfterFunc(keepFeed, forget)
		t.spawn(func() { t.auditEnd(id) })
	case t.life.Err() != nil:
		forget()
		r.HandOver()
	case t.ctx.Err() != nil:
		forget()
	default:
		forget()
		t.Log.Warn("run given up", "run", id, "error", err)
		// Its waiting tickets are on this term's lease, where they would block others.
		t.dropTickets(id)
		pause(t.ctx, time.Second)
	}
	t.unclaim(id)
	select {
	case t.tidy <- struct{}{}:
	default:
	}
	return err
}

func runOf(ticket string) string { return ticket[:max(strings.LastIndex(ticket, "-"), 0)] }

func (t *term) dropTickets(id string) {
	for _, lock := range t.Permits.List() {
		for _, ticket := range lock.Waiters {
			if runOf(ticket.ID) == id {
				if _, err := t.Etcd.Txn(t.ctx).If(t.owner.Fence).Then(t.Permits.Release(ticket.ID)).Commit(); err != nil {
					t.end()
					return
				}
			}
		}
	}
}

func (t *term) routeTurns(turns []lease.Turn) {
	byRun := map[string][]lease.Turn{}
	for _, turn := range turns {
		byRun[runOf(turn.ID)] = append(byRun[runOf(turn.ID)], turn)
	}
	for id, turns := range byRun {
		if r, driven := t.find(id); driven {
			r.Turns(turns)
		}
	}
}

// orphans returns the open runs that nobody drives, and claims them.
func (t *term) orphans(ctx context.Context) ([]state.Active, error) {
	// Runs first: an owner that began one later than that read is not judged by it.
	active, err := t.Store.Active(ctx, "")
	if err != nil || len(active) == 0 {
		return nil, err
	}
	resp, err := t.Etcd.Get(ctx, coordinatorsPrefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	alive := map[string]bool{}
	for _, kv := range resp.Kvs {
		alive[strings.TrimPrefix(string(kv.Key), coordinatorsPrefix)] = true
	}
	var orphans []state.Active
	for _, a := range active {
		if (!alive[a.Owner] || a.Owner == t.owner.ID) && t.claim(a.Run) {
			orphans = append(orphans, a)
		}
	}
	return orphans, nil
}

func (t *term) takeOver(orphan state.Active) error {
	if err := t.noticeRestore(t.ctx); err != nil {
		t.unclaim(orphan.Run)
		return err
	}
	hold, err := t.Store.TakeOver(t.ctx, t.owner, orphan)
	if err != nil {
		t.unclaim(orphan.Run)
		return err
	}
	return t.drive(t.register(hold), nil)
}

func (t *term) watchOrphans() {
	for pause(t.ctx, min(t.Lease/20, 500*time.Millisecond)) {
		// A coordinator that cannot reach the workers would only hold runs up.
		if !t.Bus.Connected() {
			continue
		}
		ctx, cancel := context.WithTimeout(t.ctx, 5*time.Second)
		orphans, err := t.orphans(ctx)
		if cancel(); err != nil {
			t.Log.Debug("cannot look for runs without an owner", "error", err)
		}
		for _, orphan := range orphans {
			t.spawn(func() {
				if err := t.takeOver(orphan); err != nil {
					t.Log.Debug("run not taken over", "run", orphan.Run, "error", err)
				}
			})
		}
	}
}

// closeInterrupted ends the runs that an embedded fleet's last process left open.
// They saved no request, so they are settled and not resumed.
func (t *term) closeInterrupted(ctx context.Context) error {
	orphans, err := t.orphans(ctx)
	for _, orphan := range orphans {
		err = errors.Join(err, t.takeOver(orphan))
	}
	return errors.Join(err, t.settle(ctx, "", nil))
}

func (t *term) locate(_ wire.Peer, l messages.Locate) (messages.Location, error) {
	here := messages.Location{Coordinator: t.owner.ID}
	if l.Run == "" {
		return here, nil
	}
	if !messages.ValidID(l.Run) {
		return here, fmt.Errorf("%q is not a run's id", l.Run)
	}
	active, err := t.Store.Active(t.ctx, l.Run)
	if err != nil || len(active) > 0 {
		for _, a := range active {
			here = messages.Location{Coordinator: a.Owner, Active: true}
		}
		return here, err
	}
	// The last owner may still have the end of the run's feed.
	if info, err := t.Store.Run(t.ctx, l.Run); err == nil && time.Since(info.Ended) < keepFeed {
		if resp, err := t.Etcd.Get(t.ctx, coordinatorsPrefix+info.Owner); err == nil && len(resp.Kvs) > 0 {
			here.Coordinator = info.Owner
		}
	}
	return here, nil
}

func (t *term) follow(from wire.Peer, f messages.Follow) (messages.News, error) {
	if r, _ := t.find(f.Run); r != nil {
		if err := t.auditReader(from, r.Info()); err != nil {
			return messages.News{}, err
		}
		return r.Follow(t.ctx, from, f)
	}
	info, err := t.ended(f.Run)
	if err == nil {
		err = t.auditReader(from, info)
	}
	if err != nil {
		return messages.News{}, err
	}
	ending, err := t.Store.Ending(t.ctx, f.Run)
	return messages.News{Epoch: f.Epoch, Ending: ending}, err
}

// ended describes a run that this term does not drive. If the run is still open,
// the error sends the caller to its owner.
func (t *term) ended(id string) (journal.Run, error) {
	info, err := t.Store.Run(t.ctx, id)
	if err == nil && info.Ended.IsZero() {
		err = fmt.Errorf("%w: run %s is waiting for a coordinator to take it over", rpc.ErrUnreachable, id)
	}
	return info, err
}

func (t *term) answer(_ wire.Peer, a messages.Answer) (none messages.Empty, err error) {
	r, driven := t.find(a.Run)
	if !driven {
		_, err = t.ended(a.Run)
	} else {
		r.Answer(a.Round, a.Approved)
	}
	return none, err
}

func (t *term) stop(from wire.Peer, s messages.Stop) (none messages.Empty, err error) {
	r, driven := t.find(s.Run)
	if !driven {
		_, err = t.ended(s.Run)
		return none, err
	}
	// A stop must not wait for etcd.
	r.Stop(min(s.Halt, messages.Abort))
	return none, t.auditRun(from.User, journal.AuditCancelled, r.Info(), "")
}
