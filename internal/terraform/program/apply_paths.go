package program

import (
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/paths"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
)

// checkPaths has workers check the paths in all of a plan's changes, before any is
// made. The plan's own calls have checked most of them, but not those of a saved
// plan, of reads that wait for the apply, or of objects that are to be deleted.
func (a *applier) checkPaths(done func(ok bool)) {
	if !a.host.Run().Fleet {
		done(true)
		return
	}
	byProvider := a.pathsByProvider()
	providers := slices.SortedFunc(maps.Keys(byProvider), func(p, q addrs.Provider) int { return strings.Compare(p.String(), q.String()) })
	schedule.Spread(len(providers), func(i int, done func(bool)) {
		call := engine.Call{Provider: a.seats.PathChecker(providers[i]), Paths: byProvider[providers[i]]}
		a.host.Call(call, func(o engine.Outcome) {
			done(a.report(o.Diags) && o.Status == engine.OK)
		})
	}, done)
}

// pathsByProvider lists each text once for each provider that runs on workers.
func (a *applier) pathsByProvider() map[addrs.Provider][]engine.Path {
	type use struct {
		provider addrs.Provider
		name     string
	}
	byProvider := map[addrs.Provider][]engine.Path{}
	listed := map[use]bool{}
	local := map[string]bool{}
	for _, c := range a.plan.Changes {
		provider := a.owner(objectID{c.Address, c.Deposed}).Resource.Provider.Provider.Addr.Provider
		if seats.Harmless(provider) {
			continue
		}
		for _, p := range a.pathsOf(c) {
			if seats.Local(provider) {
				local[p.Name] = true
			}
			if !listed[use{provider, p.Name}] {
				listed[use{provider, p.Name}] = true
				p.Address = c.Address.String()
				byProvider[provider] = append(byProvider[provider], p)
			}
		}
	}
	for _, list := range byProvider {
		for i := range list {
			list[i].Ours = local[list[i].Name]
		}
	}
	return byProvider
}

func (a *applier) pathsOf(c *plan.Change) []engine.Path {
	resource := a.plan.Schema(c)
	if resource == nil || c.Action == plan.NoOp || c.Action == plan.Forget {
		return nil
	}
	// A value that cannot be decoded fails in its own call.
	if c.Action == plan.Delete {
		if before, err := c.Before.Decode(resource.Block.ImpliedType()); err == nil {
			return paths.Leaving(before)
		}
	} else if after, err := c.After.Decode(resource.Block.ImpliedType()); err == nil {
		return paths.All(after)
	}
	return nil
}
