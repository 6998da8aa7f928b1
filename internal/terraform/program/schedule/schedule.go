// Package schedule runs tasks that wait for each other on a program's one
// goroutine, and orders the deletions of an apply among its other changes.
package schedule

import (
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/dag"
)

// slice is how many tasks are started before the host gets a turn, so that the
// first calls are at work while the later ones are still being prepared.
const slice = 256

// ID names a task.
type ID = dag.ID

// Task starts some work, and ends its turn then or later.
type Task func(Turn)

// Schedule is a set of tasks. A task that fails holds back all that needs it.
type Schedule struct {
	host     engine.Host
	graph    dag.Graph[Task]
	size     int
	running  int
	pumping  bool
	failed   bool
	finished func(ok bool)
	// dependents repeats the edges, once Track has been called.
	dependents map[ID][]ID
}

// New returns an empty schedule.
func New(host engine.Host) *Schedule { return &Schedule{host: host} }

// Add makes a task. cost is 1 if it calls a provider, else 0.
func (s *Schedule) Add(cost int, t Task) ID {
	s.size++
	return s.graph.Add(t, cost)
}

// Join makes a task that only waits.
func (s *Schedule) Join() ID { return s.Add(0, func(t Turn) { t.End(true) }) }

// Need makes a task wait for another.
func (s *Schedule) Need(task, other ID) {
	s.graph.Need(task, other)
	if s.dependents != nil {
		s.dependents[other] = append(s.dependents[other], task)
	}
}

// Track makes Blocked possible. It must come before the first Need.
func (s *Schedule) Track() { s.dependents = map[ID][]ID{} }

// Blocked returns the tasks that will not run if some fail. A task that is blocked
// takes its partner, if it has one, with it.
func (s *Schedule) Blocked(failing []ID, partners map[ID]ID) map[ID]bool {
	blocked := map[ID]bool{}
	for i := 0; i < len(failing); i++ {
		if id := failing[i]; !blocked[id] {
			blocked[id], failing = true, append(failing, s.dependents[id]...)
			if partner, ok := partners[id]; ok {
				failing = append(failing, partner)
			}
		}
	}
	return blocked
}

// Cycle returns tasks of which each needs the next and the last the first, or nil.
func (s *Schedule) Cycle() []ID { return s.graph.Cycle() }

// Run starts the tasks, which must have no cycle, and calls finished when no more
// can run. Once the run is cancelled no task starts.
func (s *Schedule) Run(finished func(ok bool)) {
	s.finished = finished
	s.graph.Rank()
	for id := range s.size {
		s.graph.Release(ID(id))
	}
	s.pump()
}

func (s *Schedule) pump() {
	if s.pumping {
		return
	}
	s.pumping = true
	for range slice {
		id, ok := s.graph.Next()
		if !ok {
			if s.pumping = false; s.running == 0 {
				s.finished(!s.failed)
			}
			return
		}
		s.running++
		if turn := (Turn{s, id}); s.host.Cancelled() {
			turn.End(false)
		} else {
			s.graph.Value(id)(turn)
		}
	}
	s.host.After(0, func() {
		s.pumping = false
		s.pump()
	})
}

// Turn is a running task.
type Turn struct {
	schedule *Schedule
	id       ID
}

// Priority is the number of calls in the longest chain that starts with the task.
func (t Turn) Priority() int { return t.schedule.graph.Remaining(t.id) }

// End says how the task went. It must be called once.
func (t Turn) End(ok bool) {
	s := t.schedule
	s.running--
	if ok {
		s.graph.Done(t.id)
	} else {
		s.failed = true
		s.graph.Fail(t.id)
	}
	s.pump()
}
