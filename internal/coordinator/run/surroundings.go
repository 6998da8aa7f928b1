package run

import (
	"cmp"
	"errors"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/policy/shell"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// withheld stands in a stored request for its ephemeral input.
var withheld = []byte{0}

// StoredRequest encodes a request for the run's later owners.
func StoredRequest(request engine.Request) ([]byte, error) {
	if len(request.Ephemeral) > 0 {
		request.Ephemeral = withheld
	}
	return wire.Marshal(request)
}

// recall has the CLI fill in what StoredRequest left out.
func (r *Run) recall(request *engine.Request) diag.List {
	if len(request.Ephemeral) == 0 {
		return nil
	}
	err := r.files.Ask(messages.Recall{Run: r.info.ID}, &request.Ephemeral)
	if err == nil {
		return nil
	}
	return diag.Errorf("The run's ephemeral values are gone",
		"They are stored nowhere, and another coordinator had to ask for them again: %v. What the run had done is kept. Run the command again to go on.", err)
}

// onWorkers reports whether a provider's processes run outside the user's shell.
func (h *host) onWorkers(p *engine.Provider) bool {
	pool := h.rules.Provider(p.Name).Pool
	return !h.r.shared.Embedded && pool != messages.LocalPool && (pool != "" || !p.Local)
}

func (h *host) shellRule(p *engine.Provider) shell.Rule {
	seats := h.rules.Provider(p.Name)
	return shell.Rule{Env: seats.Env, OwnIdentity: seats.Pool != ""}
}

// checkAccount refuses a provider that would miss on a worker what the user's shell sets.
func (h *host) checkAccount(p *engine.Provider) diag.List {
	if !h.onWorkers(p) {
		return nil
	}
	verdict, known := h.accounts[p.Name+" "+p.Type]
	if !known {
		verdict = shell.Check(p, h.shellRule(p), h.request.Shell)
		h.accounts[p.Name+" "+p.Type] = verdict
	}
	return verdict
}

// provider applies the policy to a provider: its pool, its seats and its variables.
func (h *host) provider(p *engine.Provider) *sched.Provider {
	if known, ok := h.providers[p.Key]; ok {
		return known
	}
	seats := h.rules.Provider(p.Name)
	sp := &sched.Provider{Provider: *p, Pool: cmp.Or(seats.Pool, messages.DefaultPool), Processes: max(seats.Processes, 1)}
	if p.Local && seats.Pool == "" {
		sp.Pool = messages.LocalPool
	}
	if p.Single {
		sp.Processes = 1
	}
	if grant := shell.GrantFor(p, h.shellRule(p), h.request.Shell); grant != nil && h.onWorkers(p) {
		encoded, first := wire.Marshal(grant)
		spec, second := wire.Marshal(messages.Granted{Kind: p.Kind, Spec: p.Spec, Grant: encoded})
		if err := errors.Join(first, second); err != nil {
			panic(err) // strings and bytes always encode
		}
		sp.Kind = messages.GrantKind
		sp.Spec = spec
	}
	h.providers[p.Key] = sp
	return sp
}

// paths gives the paths that a call's worker is to check, and lets it ask about them.
func (h *host) paths(c engine.Call) []engine.Path {
	if len(c.Paths)+len(c.Provider.Paths) == 0 || !h.onWorkers(c.Provider) {
		return nil
	}
	seats := h.rules.Provider(c.Provider.Name)
	paths := slices.Clone(c.Paths)
	for _, p := range c.Provider.Paths {
		// A pool's identity takes in its workers' own files of credentials.
		if seats.Pool == "" || !engine.Rooted(engine.PathOf(p.Name)) {
			paths = append(paths, p)
		}
	}
	paths = slices.DeleteFunc(paths, func(p engine.Path) bool { return !seats.Checks(p.Name) })
	h.r.files.Name(paths)
	return paths
}
