package seats

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/schedule"
)

// wanted holds the types in use, without names, and a place where each is used.
type wanted map[addrs.Provider]map[addrs.Resource]hcl.Range

func (w wanted) provider(p addrs.Provider) {
	if w[p] == nil {
		w[p] = map[addrs.Resource]hcl.Range{}
	}
}

func (w wanted) add(p addrs.Provider, r addrs.Resource, at hcl.Range) {
	w.provider(p)
	r.Name = ""
	if first, ok := w[p][r]; !ok || at.Filename != "" && (at.Filename < first.Filename || at.Filename == first.Filename && at.Start.Byte < first.Start.Byte) {
		w[p][r] = at
	}
}

func (s *Seats) wanted(leftovers []graph.Leftover) wanted {
	w := wanted{}
	for c := range s.root.All() {
		for _, required := range c.Module.RequiredProviders {
			w.provider(required.Source)
		}
		for _, block := range c.Module.Providers {
			w.provider(block.Source)
		}
		for _, r := range c.Module.Resources {
			w.add(r.Provider, r.Addr, r.TypeRange)
		}
	}
	for _, l := range leftovers {
		if _, installed := s.input.Selection(l.Provider.Provider); installed || l.Addr.Resource.Mode == addrs.Managed {
			w.add(l.Provider.Provider, l.Addr.Resource, hcl.Range{})
		}
	}
	return w
}

// LoadSchemas fills Schemas with the types of the configuration and the leftovers.
func (s *Seats) LoadSchemas(leftovers []graph.Leftover, done func(ok bool, diags diag.List)) {
	w := s.wanted(leftovers)
	providers := slices.SortedFunc(maps.Keys(w), addrs.Provider.Compare)
	diags := make([]diag.List, len(providers))
	schedule.Spread(len(providers), func(i int, done func(bool)) {
		p := providers[i]
		s.load(p, w[p], func(r Reply) {
			if diags[i] = r.Diags; r.OK() {
				s.Schemas[p] = r.Answer.Schemas
				diags[i] = append(diags[i], s.missing(p, w[p], r.Answer.Known)...)
			}
			done(r.OK() && !diags[i].HasErrors())
		})
	}, func(ok bool) { done(ok, slices.Concat(diags...)) })
}

func (s *Seats) load(p addrs.Provider, types map[addrs.Resource]hcl.Range, done func(Reply)) {
	if p == addrs.BuiltIn {
		done(Reply{Answer: &step.Answer{Schemas: schema.Builtin()}})
		return
	}
	if _, ok := s.input.Selection(p); !ok {
		var r Reply
		r.Diags = diag.Errorf("Missing required provider", `The provider %s is needed, but it is not installed. Run "flotilla init".`, p)
		done(r)
		return
	}
	var request step.Schemas
	for r := range types {
		names := request.Of(r.Mode)
		*names = append(*names, r.Type)
	}
	s.Call(engine.Call{Provider: s.Bare(p)}, step.Request{Schemas: &request}, done)
}

func (s *Seats) missing(p addrs.Provider, types map[addrs.Resource]hcl.Range, known *step.Schemas) (diags diag.List) {
	if known == nil {
		known = &step.Schemas{}
	}
	for _, r := range slices.SortedFunc(maps.Keys(types), addrs.Resource.Compare) {
		if s.Schemas[p].Of(r) != nil || r.Mode == addrs.Data && types[r].Filename == "" {
			continue
		}
		what := r.Mode.Noun()
		hint := config.Suggest(r.Type, *known.Of(r.Mode))
		for mode, block := range []string{"resource", "data", "ephemeral"} {
			if other := addrs.Mode(mode); slices.Contains(*known.Of(other), r.Type) {
				hint = fmt.Sprintf(" There is a %s of that name, for a %q block.", strings.TrimPrefix(other.Noun(), "ephemeral "), block)
				break
			}
		}
		if types[r].Filename == "" {
			hint = " The state has objects of that type."
		}
		diags = append(diags, diag.Errorf("Invalid "+what, "The provider %s does not support %s %q.%s", p.Short(), what, r.Type, hint).At(types[r])...)
	}
	return diags
}
