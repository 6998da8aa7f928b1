package web

import (
	"context"
	"net/http"

	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

type fleetView struct {
	Workers []messages.Worker `json:"workers"`
	Locks   []lockRow         `json:"locks"`
	// Runs are those that have not ended.
	Runs []runRow `json:"runs"`
}

// lockRow is one key of a limit or a rate.
type lockRow struct {
	Limit   string  `json:"limit"`
	Key     string  `json:"key"`
	Max     int     `json:"max"`
	Rate    bool    `json:"rate"`
	Holders []party `json:"holders"`
	Waiters []party `json:"waiters"`
}

// party is one run's tickets at a lock. Run is empty for those that the user may not see.
type party struct {
	Run   string `json:"run"`
	Calls int    `json:"calls"`
	// Address is that of the first call.
	Address     string `json:"address"`
	Quarantined bool   `json:"quarantined,omitempty"`
}

func parties(tickets []messages.Ticket) []party {
	list := []party{}
	byRun := map[string]int{}
	for _, t := range tickets {
		i, seen := byRun[t.Run]
		if !seen {
			i = len(list)
			byRun[t.Run] = i
			list = append(list, party{Run: t.Run, Address: t.Address})
		}
		list[i].Calls++
		list[i].Quarantined = list[i].Quarantined || t.Quarantined
	}
	return list
}

func (s *Server) fleet(ctx context.Context, c *client.Client, _ *http.Request) (any, error) {
	workers, err := c.Workers(ctx)
	if err != nil {
		return nil, err
	}
	locks, err := c.Locks(ctx)
	if err != nil {
		return nil, err
	}
	view := fleetView{Workers: orEmpty(workers), Locks: []lockRow{}}
	for _, l := range locks {
		view.Locks = append(view.Locks, lockRow{Limit: l.Limit, Key: l.Key, Max: l.Max, Rate: l.Rate, Holders: parties(l.Holders), Waiters: parties(l.Waiters)})
	}
	view.Runs, err = listRuns(ctx, c, func(run journal.Run) bool { return run.Ended.IsZero() })
	return view, err
}
