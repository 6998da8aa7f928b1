package lifecycle

import (
	"bytes"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/change"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

const invalidPlan = "Provider produced invalid plan"

func (r *resource) plan(p *step.Plan) {
	out := &step.Planned{}
	prior := r.current(p, out)
	if (p.Made || p.Batched) && !p.Config.IsZero() && !prior.IsNull() {
		prior = r.planAdoption(p, prior, out)
	}
	out.Before = r.export(prior)
	r.identify(prior)
	switch {
	case p.RefreshOnly:
	case p.Config.IsZero() && prior.IsNull():
	case p.Config.IsZero():
		out.Action = step.Delete
		if private := r.planDelete(prior); !bytes.Equal(private, prior.private) {
			out.Private = private
		}
	default:
		r.planConfig(p, prior, out)
	}
	r.answer.Planned = out
}

// current finds out what the object is now, and says in out how that differs from
// its record.
func (r *resource) current(p *step.Plan, out *step.Planned) object {
	if p.Prior == nil && p.Import.IsZero() {
		return r.none()
	}
	if p.Prior == nil {
		imported := r.importObject(p.Import, p.Config.Sensitive)
		out.Refreshed = r.record(r.newRecord(), imported)
		return imported
	}
	var stored object
	base := p.Prior
	if base.Address.Resource.Type == r.typeName {
		stored = r.upgrade(base)
	} else {
		stored, base = r.move(base), base.Clone()
		base.Identity, base.IdentitySchemaVersion = nil, nil
	}
	now := stored
	if !p.SkipRefresh {
		now = r.refresh(stored)
	}
	if !now.equals(stored.value) {
		out.Stored = r.export(stored)
	}
	if out.Gone = now.IsNull(); out.Gone {
		r.identify(stored)
		return r.none()
	}
	if record := r.record(base, now); !record.Equal(p.Prior) {
		out.Refreshed = record
	}
	return now
}

func (r *resource) planConfig(p *step.Plan, prior object, out *step.Planned) {
	config := r.configuration(p.Config, false)
	var planned proposal
	if !prior.IsNull() && p.Prior != nil && p.Prior.Tainted {
		planned, out.Action = r.propose(r.none(), config, step.Ignore{}), step.Replace
	} else {
		planned = r.propose(prior, config, p.Ignore)
		out.Action, out.RequiresReplace = planned.action, planned.requiresReplace
		if out.Action == step.Replace || p.ForceReplace && out.Action != step.Create {
			// The new object is planned from nothing, and so ignores nothing.
			nothing := r.none()
			nothing.private = planned.private
			ignoring := planned.sensitive
			planned, out.Action = r.propose(nothing, config, step.Ignore{}), step.Replace
			// As under OpenTofu, its plan still hides what was sensitive in the ignored parts.
			planned.sensitive = r.schema.Block.SensitivePaths(planned.Value, planned.sensitive, ignoring)
		}
	}
	// A refresh adds the marks that an old record lacks. Without one, that is an update.
	if out.Action == step.NoOp && p.SkipRefresh && p.Prior != nil &&
		slices.ContainsFunc(planned.sensitive, func(path schema.Path) bool { return !path.In(p.Prior.Sensitive) }) {
		out.Action = step.Update
	}
	if out.Action != step.NoOp {
		out.After = r.export(planned.object)
	}
	// As under OpenTofu, the old object is deleted with the new one's private data,
	// so a delete timeout that was just raised already counts.
	if out.Action == step.Replace && !bytes.Equal(planned.private, prior.private) {
		out.Private = planned.private
	}
}

// configuration decodes a configuration, and has the provider validate it.
func (r *resource) configuration(config schema.Value, validated bool) object {
	if !validated {
		r.validate(step.OfResource, r.typeName, config)
		r.haltIfFailed()
	}
	return object{value: r.given(config, r.ty), sensitive: config.Sensitive}
}

// proposal is a provider's plan.
type proposal struct {
	object
	action step.Action
	// config is what the provider was given, with changes ignored.
	config          *value
	requiresReplace []schema.Path
	// marksOnly says that an update changes nothing but what is sensitive.
	marksOnly bool
	// legacy says that the provider is built on the legacy SDK.
	legacy bool
}

// propose asks the provider how it would get from prior to config.
func (r *resource) propose(prior, config object, ignore step.Ignore) proposal {
	proposed := config.value
	if !prior.IsNull() {
		config = r.ignoring(ignore, prior, config)
		proposed = prior.becomes(change.Propose(r.schema.Block, prior.Value, config.Value))
	}
	answer := ask(r.task, r.Plugin.Plan, &pb.PlanResourceChange_Request{
		TypeName: r.typeName, PriorState: r.send(prior.value), ProposedNewState: r.send(proposed), Config: r.send(config.value),
		PriorPrivate: prior.private, PriorIdentity: prior.identity, ProviderMeta: r.meta, ClientCapabilities: capabilities,
	})
	p := proposal{object: r.receive(answer.PlannedState, proposed, answer.PlannedPrivate, config.sensitive), config: config.value}
	p.identity = answer.PlannedIdentity
	p.legacy = answer.LegacyTypeSystem
	switch {
	case p.IsNull():
		r.blame(invalidPlan, "planned %s for absence, but the configuration wants it", r.target.Address)
	case !answer.LegacyTypeSystem:
		r.blameFaults(invalidPlan, "planned an invalid value for %s", change.CheckPlan(r.schema.Block, prior.Value, config.Value, p.Value), prior, config, p.object)
	case prior.IsNull():
	// The legacy SDK cannot keep to the rules, and may undo what was ignored.
	case ignore.All:
		p.value, p.sensitive = prior.value, prior.sensitive
	case len(ignore.Paths) > 0:
		ignored := change.Ignore(ignore.Paths, prior.Value, p.Value)
		p.value, p.sensitive = p.becomes(ignored), r.schema.Block.SensitivePaths(ignored, config.sensitive)
	}
	r.haltIfFailed()
	r.classify(&p, prior, answer.RequiresReplace)
	return p
}

// ignoring gives the configuration as if it asked for no ignored change.
func (r *resource) ignoring(ignore step.Ignore, prior, config object) object {
	switch {
	case ignore.All:
		settable := change.Without(r.schema.Block, prior.Value, func(a *schema.Attribute) bool { return a.Computed && !a.Optional })
		return object{value: &value{Value: settable}, sensitive: prior.sensitive}
	case len(ignore.Paths) > 0:
		marked := change.Ignore(ignore.Paths, schema.Mark(prior.Value, prior.sensitive), schema.Mark(config.Value, config.sensitive))
		ignored, sensitive := schema.Unmark(marked)
		return object{value: config.becomes(ignored), sensitive: sensitive}
	}
	return config
}

func (r *resource) classify(p *proposal, prior object, requiresReplace []*pb.AttributePath) {
	if prior.IsNull() {
		p.action = step.Create
		return
	}
	// Providers also name attributes that have not changed.
	for _, encoded := range requiresReplace {
		if path := plugin.Path(encoded); r.differs(path, prior.Value, p.Value, p.config.Value) {
			p.requiresReplace = append(p.requiresReplace, path)
		}
	}
	r.haltIfFailed()
	p.requiresReplace = schema.SortPaths(p.requiresReplace)
	switch {
	case len(p.requiresReplace) > 0:
		p.action = step.Replace
	case !p.equals(prior.value):
		p.action = step.Update
	case !schema.EqualPaths(p.sensitive, prior.sensitive):
		p.action, p.marksOnly = step.Update, true
	}
}

func (r *resource) differs(path schema.Path, prior, planned, config cty.Value) bool {
	was, had := path.Get(prior)
	now, has := path.Get(planned)
	switch {
	case slices.ContainsFunc(r.schema.Block.WriteOnlyPaths(config), path.HasPrefix):
		// Only the provider can tell whether a write-only value has changed.
		return true
	case had && has:
		return !was.Equals(now).RawEquals(cty.True)
	case had:
		return !was.IsNull()
	case has:
		return !now.IsNull()
	}
	// A path into a set can only be judged by the whole set.
	for i := len(path) - 1; i > 0; i-- {
		if holder, ok := path[:i].Get(planned); ok && holder.Type().IsSetType() {
			return r.differs(path[:i], prior, planned, config)
		}
	}
	r.blame(invalidPlan, "has indicated \"requires replacement\" on %s for a non-existent attribute path %s", r.target.Address, path)
	return false
}

// planDelete gives the provider its say, and returns the private data to delete with.
func (r *resource) planDelete(prior object) []byte {
	if !r.Catalog.PlansDestroy {
		return prior.private
	}
	nothing := r.send(nullOf(r.ty))
	answer := ask(r.task, r.Plugin.Plan, &pb.PlanResourceChange_Request{
		TypeName: r.typeName, PriorState: r.send(prior.value), ProposedNewState: nothing, Config: nothing,
		PriorPrivate: prior.private, PriorIdentity: prior.identity, ProviderMeta: r.meta, ClientCapabilities: capabilities,
	})
	if !r.received(answer.PlannedState, r.ty).IsNull() {
		r.blame(invalidPlan, "planned a non-null destroy value for %s", r.target.Address)
		panic(halt{})
	}
	return answer.PlannedPrivate
}
