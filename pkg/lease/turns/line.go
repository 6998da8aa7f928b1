package turns

import (
	"cmp"
	"math"
	"slices"
)

// line is the tickets of one key, sorted by order.
type line struct {
	label   string
	tickets []*ticket
	// maxes counts the tickets by their Max, and limit is the smallest of those.
	maxes map[int]int
	limit int
	// admitted is how many leading tickets are known to be within the limit.
	admitted int
	moved    bool
}

func (l *line) push(t *ticket, limit int) {
	l.tickets = append(l.tickets, t)
	l.maxes[limit]++
	l.limit = min(l.limit, limit)
	l.admitted = min(l.admitted, l.limit)
}

func (l *line) position(t *ticket) int {
	i, _ := slices.BinarySearchFunc(l.tickets, t.order, func(o *ticket, order uint64) int {
		return cmp.Compare(o.order, order)
	})
	return i
}

func (l *line) remove(t *ticket, limit int) {
	i := l.position(t)
	// Tickets nearly always leave near the head, so shift the shorter side.
	if i < len(l.tickets)/2 {
		copy(l.tickets[1:], l.tickets[:i])
		l.tickets[0] = nil
		l.tickets = l.tickets[1:]
	} else {
		l.tickets = slices.Delete(l.tickets, i, i+1)
	}
	if i < l.admitted {
		l.admitted--
	}
	if l.maxes[limit]--; l.maxes[limit] == 0 {
		delete(l.maxes, limit)
		l.limit = math.MaxInt
		for m := range l.maxes {
			l.limit = min(l.limit, m)
		}
	}
}

// advance returns the tickets that have come within the limit since it was last
// called, and the window behind them.
func (l *line) advance() []*ticket {
	from := l.admitted
	l.admitted, l.moved = min(l.limit, len(l.tickets)), false
	return l.tickets[from:min(l.admitted+window, len(l.tickets))]
}
