package coordinator

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// These lists are cut down to what the user may see.

func (r *rights) stacks() ([]string, error) {
	if err := r.loadStandings(); err != nil {
		return nil, err
	}
	var names []string
	for name, standing := range r.standings {
		if standing.Exists && r.has(access.Outputs, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (r *rights) runs() ([]journal.Run, error) {
	runs, err := r.term.Store.Runs(r.term.ctx)
	return slices.DeleteFunc(runs, func(run journal.Run) bool { return !r.sees(run) }), err
}

func (r *rights) workers() ([]messages.Worker, error) {
	workers, err := r.term.workers()
	return slices.DeleteFunc(workers, func(w messages.Worker) bool { return !r.mayUse(w.Pool, "", access.None) }), err
}

// locks leaves out those that none of the user's runs holds or waits for. Of other
// users' tickets it tells only that they are there.
func (r *rights) locks() []messages.Lock {
	sees := r.seesRuns()
	return slices.DeleteFunc(r.term.locks(), func(lock messages.Lock) bool {
		foreign := true
		for _, tickets := range [][]messages.Ticket{lock.Holders, lock.Waiters} {
			for i, ticket := range tickets {
				if sees(ticket.Run) {
					foreign = false
				} else {
					tickets[i] = messages.Ticket{Address: messages.AnotherUsers, Quarantined: ticket.Quarantined}
				}
			}
		}
		return foreign
	})
}

// seesRuns returns sees for runs' ids. One that cannot be read is not seen.
func (r *rights) seesRuns() func(id string) bool {
	known := map[string]bool{}
	return func(id string) bool {
		if _, asked := known[id]; !asked {
			known[id] = r.maySee(id) == nil
		}
		return known[id]
	}
}
