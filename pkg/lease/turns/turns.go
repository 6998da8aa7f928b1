// Package turns is the arithmetic of counting permits: given the tickets that
// exist, in their one order, it says whose turn has come. It has no I/O, no
// clock and no randomness, so a simulation can drive it.
//
// Invariants:
//   - Every key's line holds its tickets, holders and waiters alike, in the
//     order in which they were added. The oldest ticket is thus first in all of
//     its lines, so there is no deadlock, and nobody is overtaken for good.
//   - A ticket is ready when, in each of its lines, fewer tickets are ahead of it
//     than the smallest Max in that line. So while a ticket is held, no more than
//     its Max are held for its key, even by queues that lag behind one another.
package turns

import (
	"cmp"
	"maps"
	"slices"
)

// window is how many waiters of a line hear that they have moved up. Telling
// them all would cost the square of its length.
const window = 8

// Claim asks for one of the Max places under a key.
type Claim struct {
	Key   string
	Max   int
	Label string
}

// Request asks for a ticket that has all of its claims at once.
type Request struct {
	ID     string
	Claims []Claim
	Label  string
}

// Turn is news about a followed ticket. Unless it is Ready, Blocked is the claim
// for which it is furthest back, and Ahead counts the tickets before it there.
type Turn struct {
	ID      string
	Ready   bool
	Blocked Claim
	Ahead   int
}

// Line is the tickets that claim one key, in order. Its Max is the smallest.
type Line struct {
	Claim
	IDs []string
}

type ticket struct {
	id     string
	order  uint64
	claims []Claim
	// followed is true until the ticket has been reported ready, or removed.
	followed bool
	told     Turn
}

// Queue holds the tickets. The zero value is an empty queue.
type Queue struct {
	tickets map[string]*ticket
	lines   map[string]*line
	added   uint64
	// fresh and moved are what Turns has yet to look at.
	fresh []*ticket
	moved []*line
}

// Add puts a ticket behind all others, unless it is there already. Turns reports
// on it only if follow is set. Every Max must be at least 1.
func (q *Queue) Add(id string, claims []Claim, follow bool) {
	if q.tickets[id] != nil {
		return
	}
	if q.tickets == nil {
		q.tickets, q.lines = map[string]*ticket{}, map[string]*line{}
	}
	q.added++
	t := &ticket{id: id, order: q.added, claims: distinct(claims), followed: follow}
	q.tickets[id] = t
	for _, c := range t.claims {
		l := q.lines[c.Key]
		if l == nil {
			l = &line{label: c.Label, limit: c.Max, maxes: map[int]int{}}
			q.lines[c.Key] = l
		}
		l.push(t, c.Max)
	}
	if follow {
		q.fresh = append(q.fresh, t)
	}
}

// distinct keeps the strictest claim for each key, lest a ticket wait for itself.
func distinct(claims []Claim) []Claim {
	out := make([]Claim, 0, len(claims))
	for _, c := range claims {
		if i := slices.IndexFunc(out, func(o Claim) bool { return o.Key == c.Key }); i >= 0 {
			out[i].Max = min(out[i].Max, c.Max)
		} else {
			out = append(out, c)
		}
	}
	return out
}

// Remove ends a ticket, if there is one.
func (q *Queue) Remove(id string) {
	t := q.tickets[id]
	if t == nil {
		return
	}
	delete(q.tickets, id)
	t.followed = false
	for _, c := range t.claims {
		l := q.lines[c.Key]
		l.remove(t, c.Max)
		if len(l.tickets) == 0 {
			delete(q.lines, c.Key)
		} else if !l.moved {
			l.moved = true
			q.moved = append(q.moved, l)
		}
	}
}

// Turns returns the news since it was last called: a ticket is reported when it
// is first placed, when it moves up near the head of a line, and once, last of
// all, when it is ready.
func (q *Queue) Turns() []Turn {
	due := q.fresh
	for _, l := range q.moved {
		due = append(due, l.advance()...)
	}
	q.fresh, q.moved = nil, nil
	slices.SortFunc(due, func(a, b *ticket) int { return cmp.Compare(a.order, b.order) })

	var news []Turn
	for _, t := range due {
		if !t.followed {
			continue
		}
		turn, near := q.place(t)
		if turn.Ready || turn.Blocked != t.told.Blocked || near && turn != t.told {
			t.told, t.followed = turn, !turn.Ready
			news = append(news, turn)
		}
	}
	return news
}

// place finds where a ticket stands, and whether that is near the head.
func (q *Queue) place(t *ticket) (turn Turn, near bool) {
	turn = Turn{ID: t.id, Ready: true}
	worst := -1
	for _, c := range t.claims {
		l := q.lines[c.Key]
		ahead := l.position(t)
		if excess := ahead - l.limit; excess > worst {
			turn, worst = Turn{ID: t.id, Blocked: c, Ahead: ahead}, excess
		}
	}
	return turn, worst < window
}

// Lines returns every line, sorted by key.
func (q *Queue) Lines() []Line {
	out := make([]Line, 0, len(q.lines))
	for _, key := range slices.Sorted(maps.Keys(q.lines)) {
		l := q.lines[key]
		ids := make([]string, len(l.tickets))
		for i, t := range l.tickets {
			ids[i] = t.id
		}
		out = append(out, Line{Claim{Key: key, Max: l.limit, Label: l.label}, ids})
	}
	return out
}
