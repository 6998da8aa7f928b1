package coordinator

import (
	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/coordinator/overview"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// The requests in this file only read. They serve "stacks", "runs" and the web page.

func (t *term) overview(from wire.Peer, ask messages.Overview) ([]messages.StackInfo, error) {
	r := t.rightsOf(from.User)
	if err := r.loadStandings(); err != nil {
		return nil, err
	}
	stacks, err := t.overviews.List(t.ctx, t.Store, ask, overview.Sight{
		Name:    func(stack string) bool { return r.has(access.Outputs, stack) },
		Content: func(stack string) bool { return r.has(access.Read, stack) },
		Run:     r.sees,
	})
	for i, stack := range stacks {
		stacks[i].Owner = r.standings[stack.Name].Owner
	}
	return stacks, err
}

func mayWatch(r *rights, _ wire.Peer, w messages.Watch) error { return r.maySee(w.Run) }

func (t *term) watch(_ wire.Peer, w messages.Watch) (messages.Activity, error) {
	if r, driven := t.find(w.Run); driven {
		return r.Activity(), nil
	}
	_, err := t.ended(w.Run)
	return messages.Activity{}, err
}
