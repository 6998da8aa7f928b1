package lease

import (
	"context"
	"fmt"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

// Claim asks for one of the Max places under a key. Where the claims on one key
// differ, the smallest Max in use wins. Key and Label are stored in clear.
type Claim = turns.Claim

// Request asks for all of its claims at once, and is known afterwards as a ticket.
// Once a ticket has ended, its ID must not be used again.
type Request = turns.Request

// Turn is news about a ticket. Ready is final: the ticket may be taken, however
// much later. Until then Blocked is the claim for which it is furthest back, and
// Ahead counts the tickets before it there, holders included.
type Turn = turns.Turn

// Lock is the state of one key.
type Lock struct {
	Key   string
	Label string
	// Max is the smallest in use.
	Max     int
	Holders []Ticket
	Waiters []Ticket
}

// Ticket is a request in a [Lock].
type Ticket struct {
	ID    string
	Label string
	// Holder is the liveness key given to [Permits.Take]; empty for a waiter.
	Holder string
	// Quarantined says that a held ticket is only waiting out its quarantine.
	Quarantined bool
}

// Permits is one process's view of the counting permits under a prefix. All
// tickets have one order, across keys and processes. A ticket's turn comes when,
// for each claim, fewer tickets are ahead of it than the key's Max; so there is
// no deadlock, and no waiter starves.
//
// A waiting ticket ends with the session that enqueued it. A held one ends when
// it is released, or a quarantine after its holder has gone.
//
// The methods may be called from any goroutine.
type Permits struct {
	session *Session
	prefix  string
	notify  func([]Turn)
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	mirror mirror

	// writing admits one Enqueue at a time, and guards batches.
	writing chan struct{}
	batches batchCounter
}

// OpenPermits reads the tickets under prefix, and follows them until
// [Permits.Close]. The context bounds only this call. A session may open a prefix
// only once at a time.
//
// notify, which may be nil, hears about the tickets that this session enqueued:
// when each is first placed, when it moves up near the head of a queue, and when
// it is ready. It is called from one goroutine, may call any method but Close,
// and holds up later news while it runs.
func OpenPermits(ctx context.Context, session *Session, prefix string, notify func([]Turn)) (*Permits, error) {
	p := &Permits{
		session: session, prefix: prefix, notify: notify,
		mirror:  newMirror(session.Lease()),
		writing: make(chan struct{}, 1),
	}
	revision, err := p.load(ctx)
	if err == nil {
		err = p.mirror.readable()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the permits under %s: %w", prefix, err)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.stop = stop
	p.running.Go(func() { p.follow(life, revision) })
	p.running.Go(func() { p.reap(life) })
	return p, nil
}

// Close stops following the tickets, and waits for notify to return. It ends no
// ticket.
func (p *Permits) Close() {
	p.stop()
	p.running.Wait()
}

func (p *Permits) ticketKey(id string) string { return p.prefix + ticketsDir + digest(id) }

// Take returns the comparison and the put that turn a ready ticket into a held
// one, for a transaction of the caller's. The comparison fails if the ticket has
// ended. The put is on no lease: the ticket lasts until it is released, or for
// quarantine after the key holderKey has gone. Taking a held ticket again gives
// it a new holder.
func (p *Permits) Take(id, holderKey string, quarantine time.Duration) (clientv3.Cmp, clientv3.Op) {
	key := p.ticketKey(id)
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.mirror.tickets[key]
	if t == nil {
		return clientv3.Compare(clientv3.CreateRevision(key), "<", 0), clientv3.OpGet(key)
	}
	held := *t
	held.Holder, held.Quarantine = holderKey, quarantine
	return clientv3.Compare(clientv3.CreateRevision(key), "=", t.created), clientv3.OpPut(key, held.encode())
}

// Release returns the operation that ends a ticket, waiting or held, whichever
// process made it. It does nothing to a ticket that has ended.
func (p *Permits) Release(id string) clientv3.Op {
	return clientv3.OpDelete(p.ticketKey(id), clientv3.WithPrefix())
}

// Expire returns the operation that starts the quarantine of a held ticket whose
// holder still lives. It does nothing to a ticket that has ended. One transaction
// cannot both expire and release a ticket.
func (p *Permits) Expire(id string) clientv3.Op {
	return clientv3.OpPut(p.ticketKey(id)+expiredMark, "")
}

// List returns every key in use, sorted, with its tickets in order.
func (p *Permits) List() []Lock {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines := p.mirror.queue.Lines()
	locks := make([]Lock, len(lines))
	for i, line := range lines {
		lock := Lock{Key: line.Key, Label: line.Label, Max: line.Max}
		for _, key := range line.IDs {
			t := p.mirror.tickets[key]
			entry := Ticket{ID: t.ID, Label: t.Label, Holder: t.Holder, Quarantined: !t.orphaned.IsZero()}
			if t.Holder == "" {
				lock.Waiters = append(lock.Waiters, entry)
			} else {
				lock.Holders = append(lock.Holders, entry)
			}
		}
		locks[i] = lock
	}
	return locks
}

// load replaces the mirror's contents, and returns the revision that it read.
func (p *Permits) load(ctx context.Context) (int64, error) {
	resp, err := transact(ctx, p.session.client, nil, []clientv3.Op{clientv3.OpGet(p.prefix+ticketsDir, clientv3.WithPrefix())}, nil)
	if err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mirror.replace(resp.Responses[0].GetResponseRange().Kvs)
	return resp.Header.Revision, nil
}

// follow keeps the mirror current. Whatever breaks the watch, be it compaction
// or a lost leader, listing again mends it.
func (p *Permits) follow(ctx context.Context, revision int64) {
	for {
		p.update(nil)
		watch(ctx, p.session.client, p.prefix+ticketsDir, revision, p.update)
		for {
			var err error
			if revision, err = p.load(ctx); err == nil {
				break
			}
			if !pause(ctx, retryPause) {
				return
			}
		}
	}
}

func (p *Permits) update(events []*clientv3.Event) bool {
	p.mu.Lock()
	p.mirror.apply(events)
	news := p.mirror.news()
	p.mu.Unlock()
	if len(news) > 0 && p.notify != nil {
		p.notify(news)
	}
	return true
}
