package sched

import (
	"container/heap"
	"time"
)

type timer struct {
	at   time.Time
	then func()
	// early marks a wait that a cancelled run does not sit out.
	early bool
}

type timers []timer

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].at.Before(t[j].at) }
func (t timers) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)        { *t = append(*t, x.(timer)) }

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}

func (t *timers) add(tm timer) { heap.Push(t, tm) }

func (t *timers) fire(now time.Time) {
	for len(*t) > 0 && !(*t)[0].at.After(now) {
		heap.Pop(t).(timer).then()
	}
}

// hasten makes the early timers due.
func (t *timers) hasten(now time.Time) {
	for i := range *t {
		if (*t)[i].early {
			(*t)[i].at = now
		}
	}
	heap.Init(t)
}
