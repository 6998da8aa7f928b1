package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// advise names the setting behind the longest kind of wait on the critical path.
func (r *Report) advise() string {
	switch {
	case len(r.Path) > 0:
	case r.Run.ReadsPaced > r.Run.ReadTime:
		return "The run changed nothing, and its reads mostly waited for a rate. If the cloud allows more, raise per_second; -minimal-refresh makes fewer reads."
	default:
		return "The run changed nothing, so its time went to planning. -minimal-refresh makes fewer reads, and -refresh=false none."
	}
	on := r.OnPath
	switch worthwhile := (on.Permit + on.Rate + on.Slot + on.Work) / 10; {
	case on.Rate > worthwhile && on.Rate >= max(on.Permit, on.Slot):
		waiter := slices.MaxFunc(r.Path, func(a, b *Call) int { return cmp.Compare(a.Rate, b.Rate) })
		return fmt.Sprintf("The critical path waited %s for rates, most of all for %s. If the cloud allows more, raise its per_second.",
			round(on.Rate), strings.Join(waiter.Rates, " and "))
	case on.Permit > worthwhile && on.Permit >= on.Slot && len(r.longestForPermit().Limits) > 0:
		return r.adviseOnLimit()
	case on.Slot > worthwhile:
		return r.adviseOnSlots()
	}
	slowest := slices.MaxFunc(r.Path, func(a, b *Call) int { return cmp.Compare(a.Work, b.Work) })
	return fmt.Sprintf("No setting would shorten this run much: its critical path is spent working, most of all on %s (%s). Only fewer dependencies or quicker calls would.",
		slowest.Address, round(slowest.Work))
}

// longestForPermit may be under no limit: its look and the state's backend count as waits for a permit too.
func (r *Report) longestForPermit() *Call {
	return slices.MaxFunc(r.Path, func(a, b *Call) int { return cmp.Compare(a.Permit, b.Permit) })
}

func (r *Report) adviseOnLimit() string {
	waiter := r.longestForPermit()
	p := r.Parents[slices.IndexFunc(r.Parents, func(p Parent) bool { return slices.Contains(waiter.Limits, p.Name) })]
	limit, _, _ := strings.Cut(p.Name, " ")
	return fmt.Sprintf("The critical path waited %s for permits, most of all for %s, under which %d of this run's calls worked at once. "+
		"If the cloud allows more, raise max in limit %q; or send the creates together with a batch block.",
		round(r.OnPath.Permit), p.Name, p.Peak, limit)
}

func (r *Report) adviseOnSlots() string {
	waiter := slices.MaxFunc(r.Path, func(a, b *Call) int { return cmp.Compare(a.Slot, b.Slot) })
	var onSeat []*Call
	for _, c := range r.Calls {
		if c.seat == waiter.seat {
			onSeat = append(onSeat, c)
		}
	}
	waited := fmt.Sprintf("The critical path waited %s for a slot. ", round(r.OnPath.Slot))
	switch limit := r.Run.Parallelism; {
	case limit > 0 && peak(r.Calls) >= limit:
		return waited + fmt.Sprintf("The run was at its cap of %d calls: raise -parallelism.", limit)
	case limit == 0 && peak(onSeat) >= messages.CallsPerSeat:
		return waited + fmt.Sprintf("Provider %q was at its %d calls for each process: pass a higher -parallelism, or raise processes in its provider block in flotilla.hcl.",
			waiter.Provider, messages.CallsPerSeat)
	case waiter.Work < waiter.Slot/100 && r.Spent.Work < r.Total:
		return waited + "The calls were so quick that the time went to starting providers and to commits; a higher -parallelism groups more of them in one."
	}
	return waited + fmt.Sprintf("Worker %s had no free slot, or was still starting the provider: raise its -slots, or add workers and raise processes for provider %q.",
		waiter.Worker, waiter.Provider)
}
