package host

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/policy/shell"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// onWorkers reports whether a provider's processes run outside the user's shell.
func (h *host) onWorkers(p *engine.Provider) bool {
	pool := h.rules.Provider(p.Name).Pool
	return h.start.Run.Fleet && pool != messages.LocalPool && (pool != "" || !p.Local)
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
		verdict = shell.Check(p, h.shellRule(p), h.start.Shell)
		h.accounts[p.Name+" "+p.Type] = verdict
	}
	return verdict
}

// introduce tells the driver of a provider, unless it knows it, and returns its key.
func (h *host) introduce(p *engine.Provider) string {
	key := h.scoped(p.Key)
	if !h.providers[key] {
		h.providers[key] = true
		h.post(Request{Provider: h.place(p)})
	}
	return key
}

func (h *host) Release(p *engine.Provider) {
	delete(h.providers, h.scoped(p.Key))
	h.post(Request{Release: h.scoped(p.Key)})
}

// place applies the policy to a provider: its pool, its seats and its variables.
func (h *host) place(p *engine.Provider) *sched.Provider {
	seats := h.rules.Provider(p.Name)
	sp := &sched.Provider{Provider: *p, Pool: cmp.Or(seats.Pool, messages.DefaultPool), Processes: max(seats.Processes, 1)}
	if p.Local && seats.Pool == "" {
		sp.Pool = messages.LocalPool
	}
	if p.Single {
		sp.Processes = 1
	}
	sp.Key = h.scoped(p.Key)
	sp.Settings = fmt.Sprintf("%x", sha256.Sum256(p.Spec))
	wrapped := messages.Granted{Kind: p.Kind, Spec: p.Spec, Folder: h.folder}
	if grant := shell.GrantFor(p, h.shellRule(p), h.start.Shell); grant != nil && h.onWorkers(p) {
		wrapped.Grant, _ = wire.Marshal(grant) // strings and bytes always encode
	}
	switch {
	case wrapped.Folder != "":
		sp.Kind = messages.FolderKind
	case wrapped.Grant != nil:
		sp.Kind = messages.GrantKind
	default:
		return sp
	}
	sp.Spec, _ = wire.Marshal(wrapped)
	return sp
}

// paths gives the paths that a call's worker is to check.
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
	for i, p := range paths {
		if name := engine.PathOf(p.Name); h.folder != "" && !engine.Rooted(name) {
			paths[i].Name = engine.InFolder(h.folder, name)
		}
	}
	return paths
}
