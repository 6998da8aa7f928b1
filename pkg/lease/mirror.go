package lease

import (
	"cmp"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/pkg/lease/turns"
)

// mirror is the tickets as they were at some revision. Everything in it goes by
// the ticket's etcd key.
type mirror struct {
	own        clientv3.LeaseID
	queue      turns.Queue
	tickets    map[string]*ticket
	held       map[string]*ticket
	expired    map[string]bool
	unreadable map[string]error
}

func newMirror(own clientv3.LeaseID) mirror {
	return mirror{
		own:     own,
		tickets: map[string]*ticket{}, held: map[string]*ticket{},
		expired: map[string]bool{}, unreadable: map[string]error{},
	}
}

func (m *mirror) apply(events []*clientv3.Event) {
	for _, e := range events {
		key, isMark := cutMark(string(e.Kv.Key))
		switch {
		case e.Type == mvccpb.PUT:
			if t := m.put(e.Kv); t != nil {
				m.enqueue(e.Kv, t)
			}
		case isMark:
			delete(m.expired, key)
		default:
			m.remove(key)
		}
	}
}

// replace brings the mirror up to a listing. Tickets that it had keep their
// place and what was said of them; the others are all younger.
func (m *mirror) replace(kvs []*mvccpb.KeyValue) {
	type arrival struct {
		kv *mvccpb.KeyValue
		*ticket
	}
	created := make(map[string]int64, len(kvs))
	for _, kv := range kvs {
		created[string(kv.Key)] = kv.CreateRevision
	}
	for key, t := range m.tickets {
		if created[key] != t.created {
			m.remove(key)
		}
	}
	clear(m.expired)
	clear(m.unreadable)
	var arrivals []arrival
	for _, kv := range kvs {
		if t := m.put(kv); t != nil {
			arrivals = append(arrivals, arrival{kv, t})
		}
	}
	slices.SortFunc(arrivals, func(a, b arrival) int {
		return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.Index, b.Index))
	})
	for _, a := range arrivals {
		m.enqueue(a.kv, a.ticket)
	}
}

// put records a key, and returns its ticket if that is new.
func (m *mirror) put(kv *mvccpb.KeyValue) *ticket {
	key, isMark := cutMark(string(kv.Key))
	if isMark {
		m.expired[key] = true
		return nil
	}
	old := m.tickets[key]
	if old != nil && old.modified == kv.ModRevision {
		return nil
	}
	t, err := decodeTicket(kv.Value)
	if err != nil {
		m.unreadable[key] = err
		return nil
	}
	t.created, t.modified = kv.CreateRevision, kv.ModRevision
	m.tickets[key] = t
	if t.Holder != "" {
		m.held[key] = t
	}
	if old != nil {
		return nil
	}
	return t
}

func (m *mirror) enqueue(kv *mvccpb.KeyValue, t *ticket) {
	claims := make([]turns.Claim, len(t.Claims))
	for i, c := range t.Claims {
		claims[i] = turns.Claim(c)
	}
	m.queue.Add(string(kv.Key), claims, clientv3.LeaseID(kv.Lease) == m.own)
}

func (m *mirror) remove(key string) {
	m.queue.Remove(key)
	delete(m.tickets, key)
	delete(m.held, key)
	delete(m.unreadable, key)
}

func (m *mirror) news() []Turn {
	var out []Turn
	for _, t := range m.queue.Turns() {
		out = append(out, Turn{ID: m.tickets[t.ID].ID, Ready: t.Ready, Blocked: t.Blocked, Ahead: t.Ahead})
	}
	return out
}

// readable fails if some ticket's claims are not known, since any limit might
// then be exceeded.
func (m *mirror) readable() error {
	for key, err := range m.unreadable {
		return fmt.Errorf("the ticket %s cannot be read: %w", key, err)
	}
	return nil
}
