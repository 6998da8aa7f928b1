package lifecycle

import (
	"errors"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/change"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

const (
	inconsistentPlan   = "Provider produced inconsistent final plan"
	inconsistentResult = "Provider produced inconsistent result after apply"
	invalidResult      = "Provider returned invalid result object after apply"
)

func (r *resource) apply(a *step.Apply, unsure bool) {
	r.checkRequest(a)
	switch {
	case a.Action == step.Delete:
		r.delete(a, unsure)
	case a.Action == step.Update:
		r.update(a, unsure)
	case !a.Adopt.IsZero():
		r.adopt(a)
	default:
		r.create(a)
	}
}

// checkRequest refuses, before anything is sent, what would lose a record.
func (r *resource) checkRequest(a *step.Apply) {
	valid := a.Prior != nil && a.DeposeAs == "" && a.Adopt.IsZero()
	switch a.Action {
	case step.Create:
		valid = (a.Prior != nil) == (a.DeposeAs != "") && !a.Config.IsZero()
	case step.Update:
		valid = valid && a.Prior.Deposed == "" && !a.Config.IsZero()
	case step.Delete:
	default:
		valid = false
	}
	if !valid {
		r.fail("Invalid call", "The request to %s %s is inconsistent. This is a bug in Flotilla.", a.Action, a.Target.Address)
	}
}

func (r *resource) replanOnly(a *step.Apply) {
	prior := r.none()
	if a.Action == step.Update {
		r.checkRequest(a)
		prior = r.load(a.Prior)
	}
	r.answer.Value = r.export(r.replan(a, prior, false).object)
}

// load decodes a record. The plan has normally brought it to the current schema.
func (r *resource) load(record *tfstate.Object) object {
	if record.SchemaVersion == r.schema.Version {
		if v, err := record.UnmarkedValue(r.ty); err == nil && !v.IsNull() {
			return object{&value{Value: v}, r.schema.Block.SensitivePaths(v, record.Sensitive), record.Private, r.storedIdentity(record)}
		}
	}
	return r.upgrade(record)
}

// replan plans again, now that the configuration is known, and ends the task
// unless the outcome is one that the approved plan allowed.
func (r *resource) replan(a *step.Apply, prior object, reread bool) proposal {
	p := r.propose(prior, r.finalConfiguration(a), a.Ignore)
	if p.action == step.NoOp && reread {
		return p
	}
	if p.action == step.Replace {
		r.blame(inconsistentPlan, "changed the planned action for %s from update to replace, because of %s", r.target.Address, list(p.requiresReplace))
		panic(halt{})
	}
	approved := object{value: r.given(a.Planned, r.ty), sensitive: a.Planned.Sensitive}
	if approved.equalBytes(p.value) {
		return p
	}
	faults := change.CheckOutcome(approved.Value, p.Value)
	if reread {
		// The lost attempt may have moved what the provider computes.
		faults = slices.DeleteFunc(faults, func(f change.Fault) bool {
			attribute := r.schema.Block.AttributeAt(f.Path)
			configured, ok := f.Path.Get(p.config.Value)
			return attribute != nil && attribute.Computed && (!ok || configured.IsNull())
		})
	}
	r.blameFaults(inconsistentPlan, "produced an invalid new value when the plan for %s was expanded with values learned during apply", faults, approved, p.object)
	r.haltIfFailed()
	return p
}

func (r *resource) finalConfiguration(a *step.Apply) object {
	config := r.configuration(a.Config, a.Validated)
	if !config.IsWhollyKnown() {
		r.fail("Configuration contains unknown value", "The configuration of %s is still not known when it is to be applied.", r.target.Address)
	}
	return config
}

func list(paths []schema.Path) string {
	names := make([]string, len(paths))
	for i, p := range paths {
		names[i] = strings.TrimPrefix(p.String(), ".")
	}
	return strings.Join(names, ", ")
}

func (r *resource) create(a *step.Apply) {
	none := r.none()
	made := r.change(none, r.replan(a, none, false))
	if made.IsNull() && r.job.Interrupted() {
		// The provider may have dropped a request that the cloud is still carrying out.
		r.fail("The create was interrupted", "The provider stopped without naming an object for %s, so one may exist.", r.target.Address)
	}
	if !made.IsNull() {
		base := r.newRecord()
		base.Tainted = a.Taint || r.failed()
		r.store(a, base, made)
	}
	if r.unrecorded = false; made.IsNull() && a.Prior != nil {
		// The object that was to be deposed stays the current one.
		r.answer.Value = r.export(r.load(a.Prior))
	}
}

func (r *resource) update(a *step.Apply, unsure bool) {
	prior := r.load(a.Prior)
	if unsure {
		if prior = r.refresh(prior); prior.IsNull() {
			r.result.Writes = []engine.Write{a.Prior.Delete()}
			r.fail("Object has been deleted", "An update of %s was interrupted, and the object no longer exists. The next plan will create it again.", a.Prior)
		}
	}
	p, base := r.replan(a, prior, unsure), a.Prior.Clone()
	// As under OpenTofu, an update that comes to nothing leaves the order as it was.
	if p.action == step.Update || unsure {
		base.Dependencies = r.target.Dependencies
	}
	if p.action == step.Update && !p.marksOnly || unsure {
		base.CreateBeforeDestroy = r.target.CreateBeforeDestroy
	}
	r.converge(a, base, prior, p)
}

// converge makes an update, if there is one to make, and stores the object.
func (r *resource) converge(a *step.Apply, base *tfstate.Object, prior object, p proposal) {
	now := object{prior.value, p.sensitive, prior.private, prior.identity}
	if p.action == step.Update && !p.marksOnly {
		now = r.change(prior, p)
	}
	// A provider that fails may give nothing back; the record then stays as it was.
	if !now.IsNull() {
		r.store(a, base, now)
	} else {
		r.answer.Value = r.export(prior)
	}
	r.unrecorded = false
}

func (r *resource) delete(a *step.Apply, unsure bool) {
	prior := r.load(a.Prior)
	r.identify(prior)
	if a.Prior.Deposed != "" {
		// It may have been current when the plan was made.
		prior.private = r.planDelete(prior)
	} else if a.Private != nil {
		prior.private = a.Private
	}
	if unsure {
		prior = r.refresh(prior)
	}
	left := prior
	if !prior.IsNull() {
		nothing := object{nullOf(r.ty), prior.sensitive, prior.private, prior.identity}
		left = r.change(prior, proposal{object: nothing, action: step.Delete, config: nothing.value})
	}
	switch {
	case !left.IsNull():
		record := r.record(a.Prior, left)
		record.Address, record.CreateBeforeDestroy = a.Prior.Address, false
		r.result.Writes, r.answer.Value = []engine.Write{record.Put()}, r.export(left)
	case !r.failed():
		r.result.Writes = []engine.Write{a.Prior.Delete()}
	}
	r.unrecorded = false
}

// store makes an object the current one, and deposes its predecessor if asked to.
func (r *resource) store(a *step.Apply, base *tfstate.Object, o object) {
	r.result.Writes = []engine.Write{r.record(base, o).Put()}
	if a.DeposeAs != "" {
		deposed := a.Prior.Clone()
		deposed.Address, deposed.Deposed = r.target.Address, a.DeposeAs
		r.result.Writes = append(r.result.Writes, deposed.Put())
	}
	r.answer.Value = r.export(o)
	r.identify(o)
}

// change is the one place where a provider is asked for an effect. It returns
// what is left of the object even after errors, and leaves the task unrecorded.
func (r *resource) change(prior object, p proposal) object {
	request := &pb.ApplyResourceChange_Request{
		TypeName: r.typeName, PriorState: r.send(prior.value), PlannedState: r.send(p.value), Config: r.send(p.config),
		PlannedPrivate: p.private, PlannedIdentity: p.identity, ProviderMeta: r.meta,
	}
	r.unrecorded = true
	answer, err := r.Plugin.Apply(r.ctx, request)
	r.unrecorded = !errors.Is(err, plugin.ErrNotSent)
	r.answered(err)
	r.report(answer.Diagnostics)
	left := r.receive(answer.NewState, nil, answer.Private, p.sensitive)
	left.identity = answer.NewIdentity
	if !left.IsWhollyKnown() {
		if !r.failed() {
			r.blame(invalidResult, "still indicated unknown values for %s after the apply. The other values have been stored", r.target.Address)
		}
		left.value = &value{Value: cty.UnknownAsNull(left.Value)}
	}
	switch {
	case r.failed():
	case p.action == step.Delete && !left.IsNull():
		r.blame(invalidResult, "returned a non-null object for %s after deleting it", r.target.Address)
	case p.action != step.Delete && left.IsNull():
		r.blame(inconsistentResult, "produced an unexpected new value for %s: root object was present, but now absent", r.target.Address)
	case p.action != step.Delete && !answer.LegacyTypeSystem:
		r.blameFaults(inconsistentResult, "produced an unexpected new value for %s", change.CheckOutcome(p.Value, left.Value), p.object, left)
	}
	return left
}
