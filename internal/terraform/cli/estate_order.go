package cli

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/policy"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/stacks"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate/fetch"
)

// order works out which stacks need which, as far as their source shows; the run finds the
// rest. It dials no backend for a validation. A stack whose own state cannot be located keeps
// that problem, which counts only if it stays in the run.
func (e *estate) order(ctx context.Context) error {
	dial := e.input.Operation != job.Validate
	stacks.Each(e.members, func(m *member) { m.note(m.locate(ctx, dial)) })
	e.input.Places = map[string]string{}
	for _, m := range e.members {
		for _, place := range m.places {
			if other, taken := e.input.Places[place]; taken && other != m.Folder && dial {
				return command.Errorf("Two stacks have one state", "Both %s and %s keep theirs in %s, so each would destroy what the other makes.", other, m.Folder, place)
			}
			e.input.Places[place] = m.Folder
		}
	}

	var mu sync.Mutex
	read := map[*member][]string{}
	finder := placeFinder{dial: dial}
	stacks.Each(e.members, func(m *member) {
		places := finder.readBy(ctx, m)
		mu.Lock()
		defer mu.Unlock()
		read[m] = places
	})
	for _, m := range e.members {
		for _, place := range read[m] {
			e.link(m, place)
		}
		if err := e.linkAfter(m); err != nil {
			return err
		}
	}
	return e.checkCycles()
}

// locate lists the member's places.
func (m *member) locate(ctx context.Context, dial bool) error {
	f := m.folder
	if !f.declared.Remote() {
		file := f.location().Path
		m.places = []string{filepath.ToSlash(file), filepath.ToSlash(statedir.Resolve(file))}
	}
	if !dial {
		return nil
	}
	f.planning = true
	name, err := f.stackName(ctx)
	if err != nil {
		return err
	}
	m.name = name
	if f.Fleet() {
		m.places = append(m.places, remotestate.FleetPlace(name))
	}
	if !f.declared.Remote() {
		return nil
	}
	return f.withRemote(ctx, func(state backend.State) error {
		m.places = append(m.places, state.(shortAddress).State.Address())
		return nil
	})
}

// placeFinder finds the places that stacks read. It dials each backend once.
type placeFinder struct {
	dial      bool
	addresses sync.Map
}

// readBy leaves what is wrong with a terraform_remote_state for the plan to report.
func (p *placeFinder) readBy(ctx context.Context, m *member) (places []string) {
	reads := stacks.ReadsOf(m.folder.config)
	m.Looks = reads.Looks
	m.unsure = reads.Unsure
	for _, state := range reads.States {
		place, err := p.find(ctx, m.env, state)
		m.unsure = m.unsure || err != nil
		places = append(places, place)
	}
	return places
}

func (p *placeFinder) find(ctx context.Context, env *command.Env, state cty.Value) (string, error) {
	place, call, err := remotestate.Place(env.Dir, state)
	if call == nil || !p.dial {
		return place, err
	}
	address, _ := p.addresses.LoadOrStore(string(call.Payload), sync.OnceValues(func() (string, error) {
		return fetch.Address(ctx, engine.Site{Dir: env.Dir, Env: env.Environ}, call.Payload)
	}))
	return address.(func() (string, error))()
}

// link notes that a member reads a place.
func (e *estate) link(m *member, place string) {
	if name, onFleet := remotestate.FleetStack(place); onFleet && e.input.Places[place] == "" {
		e.reads = append(e.reads, name)
	}
	if name := filepath.FromSlash(place); filepath.IsAbs(name) && e.input.Places[place] == "" {
		if other := e.input.Places[filepath.ToSlash(statedir.Resolve(name))]; other != "" {
			e.input.Places[place] = other
		}
	}
	if other := e.input.Places[place]; other != "" && other != m.Folder {
		m.Needs = append(m.Needs, other)
	}
}

// linkAfter takes the policy's order. A stack outside the command's folder is no part of the run.
func (e *estate) linkAfter(m *member) error {
	rules, _ := policy.Parse(m.folder.policy.Source) // it has been checked
	for _, after := range rules.After {
		dir := statedir.Resolve(m.env.Path(after.Path))
		folder, err := filepath.Rel(statedir.Resolve(e.Dir), dir)
		inside := err == nil && filepath.IsLocal(folder)
		if folder = filepath.ToSlash(folder); slices.Contains(e.found, folder) {
			m.Needs = append(m.Needs, folder)
			m.After = true
			m.Looks = true
		} else if info, err := os.Stat(dir); inside || err != nil || !info.IsDir() {
			e.view.diagnostics(m.Folder, diag.Errorf("No such stack", "\"after\" names %q, which is not the folder of a stack.", after.Path).At(after.At))
			return command.ErrShown
		}
	}
	return nil
}

func (e *estate) checkCycles() error {
	needs := map[string][]string{}
	for _, m := range e.members {
		needs[m.Folder] = m.Needs
	}
	for _, m := range e.members {
		if cycle := job.Cycle(m.Folder, func(folder string) []string { return needs[folder] }); cycle != nil {
			return job.CycleError(cycle).Err()
		}
	}
	return nil
}

// narrow keeps the stacks that the difference from a commit can affect, and those that need them.
func (e *estate) narrow(ctx context.Context, ref string) error {
	changes, err := stacks.ChangesSince(ctx, e.Dir, e.Environ, ref)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	kept := map[string]bool{}
	home, _ := os.UserHomeDir() // without one, "~" names nothing
	stacks.Each(e.members, func(m *member) {
		f := m.folder
		if changes.Affects(stacks.Source{Dir: f.Dir, Home: home, Root: f.config, Bundle: f.bundle, Inputs: f.inputs}) {
			mu.Lock()
			defer mu.Unlock()
			kept[m.Folder] = true
		}
	})
	for before := 0; before < len(kept); {
		before = len(kept)
		for _, m := range e.members {
			if m.unsure || slices.ContainsFunc(m.Needs, func(folder string) bool { return kept[folder] }) {
				kept[m.Folder] = true
			}
		}
	}

	e.input.Outside = map[string]string{}
	onFleet := map[string]string{}
	e.members = slices.DeleteFunc(e.members, func(m *member) bool {
		if !kept[m.Folder] && e.Fleet() && !m.folder.declared.Remote() {
			onFleet[m.Folder] = m.name
		}
		return !kept[m.Folder]
	})
	for _, m := range e.members {
		for folder, name := range onFleet {
			if m.unsure || slices.Contains(m.Needs, folder) {
				e.reads = append(e.reads, name)
			}
		}
	}
	for place, folder := range e.input.Places {
		if name := onFleet[folder]; name != "" {
			e.input.Outside[place] = name
		}
	}
	maps.DeleteFunc(e.input.Places, func(_, folder string) bool { return !kept[folder] })
	e.UI.Noticef("The difference from %s can affect %d of %s.", ref, len(e.members), command.Count(len(e.found), "stack"))
	return nil
}
