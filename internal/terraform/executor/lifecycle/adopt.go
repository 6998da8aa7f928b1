package lifecycle

// What a batch adapter or a lost create has made, only an import can bring into the state.
// But an importer does not store what a create does. It fills in arguments that were
// left out, puts placeholders where it cannot know, and may mark the object so that
// later changes are ignored. This file undoes that. It keeps these invariants:
//   - What the provider can read from the object is never overruled.
//   - What an update can bring about is left to that update, and not assumed.
//   - An object that would have to be replaced is not stored, and so stays pending.
//     Stored, it would be deleted by the next apply.

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/executor/change"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

// adoption is an imported object and the configuration that it was made from.
type adoption struct {
	found, config object
	ignore        step.Ignore
	// id is what it has just been imported by, and empty for a stored object.
	id string
}

// adopt takes an existing object for the one that was to be created. Once it is
// stored it stays so, whatever becomes of the update.
func (r *resource) adopt(a *step.Apply) {
	made := adoption{found: r.importObject(a.Adopt, a.Config.Sensitive), config: r.finalConfiguration(a), ignore: a.Ignore, id: a.Adopt.String()}
	object, p := r.asCreated(made)
	r.refuseReplacement(made, p)
	base := r.newRecord()
	base.Tainted = a.Taint
	r.store(a, base, object)
	r.converge(a, base, object, p)
}

// planAdoption is adopt for a plan: of an object that an earlier run left pending,
// or that was stored just as it was imported.
func (r *resource) planAdoption(p *step.Plan, found object, out *step.Planned) object {
	if !p.Made && (p.Prior == nil || p.Prior.Tainted || !r.bearsImportMark(found)) {
		return found
	}
	made := adoption{found: found, config: r.configuration(p.Config, false), ignore: p.Ignore, id: p.Import.String()}
	object, proposed := r.asCreated(made)
	// Where nothing is planned, a value that is not known yet is no mismatch.
	if !p.ForceReplace && (!p.RefreshOnly || made.config.IsWhollyKnown()) {
		r.refuseReplacement(made, proposed)
	}
	out.Refreshed = r.record(cmp.Or(out.Refreshed, p.Prior), object)
	return object
}

func (r *resource) refuseReplacement(a adoption, p proposal) {
	if p.action != step.Replace {
		return
	}
	const ways = "To keep it, make the configuration match, or name that in ignore_changes. To replace it, apply with -replace='%s'."
	if a.id == "" {
		r.fail("Adopted object differs from its configuration",
			"%s came into the state by an import, as a batch's objects do, and differs in what cannot be changed in place: %s. Nothing is deleted.\n\n"+ways,
			r.target.Address, list(p.requiresReplace), r.target.Address)
	}
	r.fail("Adopted object differs from its configuration",
		"The object %s was made for %s, but differs in what cannot be changed in place: %s. It stays pending, and is neither deleted nor made again.\n\n"+
			ways+" If you delete it yourself, run \"flotilla state resolve '%s' -retry\".",
		a.id, r.target.Address, list(p.requiresReplace), r.target.Address, r.target.Address)
}

// asCreated gives the object as the provider's own create would have stored it, and
// the plan that leads from there to the configuration.
func (r *resource) asCreated(a adoption) (object, proposal) {
	update := r.propose(a.found, a.config, a.ignore)
	create := r.propose(r.none(), a.config, step.Ignore{})
	restorer := change.Restorer{Replace: update.requiresReplace, ImportID: a.id}
	restored := restorer.Restore(r.schema.Block, a.found.Value, create.Value, update.Value, a.config.Value)
	// The mark is what brings a stored object here again, once more is known.
	if !restorer.Unfinished {
		restored = cleared(restored, r.importMarks(a, update))
	}
	object := a.found
	if create.legacy {
		// The legacy SDK never plans an update for its timeouts alone.
		object.private = withTimeouts(object.private, create.private)
		if r.schema.Block.Blocks["timeouts"] != nil && create.GetAttr("timeouts").IsWhollyKnown() {
			restored = with(restored, "timeouts", create.GetAttr("timeouts"))
		}
	}
	if restored.RawEquals(a.found.Value) {
		return object, update
	}
	object.value = &value{Value: restored}
	// With the import's identity, a provider would refuse to be led elsewhere.
	object.identity = nil
	object = r.refresh(object)
	// The configuration leads the provider elsewhere, so the import has the truth.
	if object.IsNull() || !sameID(object.Value, a.found.Value) {
		return a.found, update
	}
	object.sensitive = r.schema.Block.SensitivePaths(object.Value, slices.Concat(object.sensitive, a.config.sensitive))
	return object, r.propose(object, a.config, a.ignore)
}

func sameID(a, b cty.Value) bool {
	return !a.Type().HasAttribute("id") || a.GetAttr("id").RawEquals(b.GetAttr("id"))
}

// raisedFlags lists the booleans that only the provider sets, and that are true.
func (r *resource) raisedFlags(o object) (names []string) {
	for name, attribute := range r.schema.Block.Attributes {
		if attribute.Computed && !attribute.Optional && o.GetAttr(name).RawEquals(cty.True) {
			names = append(names, name)
		}
	}
	return names
}

func namesImport(flag string) bool { return strings.Contains(flag, "import") }

// importMarks lists the flags that may mark an import: those that say so, and those
// that hide a difference from the provider's plan. The read that follows raises
// again any that is a fact about the object.
func (r *resource) importMarks(a adoption, update proposal) []string {
	return slices.DeleteFunc(r.raisedFlags(a.found), func(flag string) bool {
		if namesImport(flag) {
			return false
		}
		flags := []string{flag}
		unmarked := a.found
		unmarked.value = &value{Value: cleared(a.found.Value, flags)}
		without := r.propose(unmarked, a.config, a.ignore)
		return cleared(without.Value, flags).RawEquals(cleared(update.Value, flags))
	})
}

// bearsImportMark reports whether a stored object has a flag that says that it was
// imported, and that is not one which the provider reads from the object.
func (r *resource) bearsImportMark(o object) bool {
	flags := slices.DeleteFunc(r.raisedFlags(o), func(flag string) bool { return !namesImport(flag) })
	if len(flags) == 0 {
		return false
	}
	o.value = &value{Value: cleared(o.Value, flags)}
	o = r.refresh(o)
	return !o.IsNull() && !slices.ContainsFunc(r.raisedFlags(o), namesImport)
}

func cleared(v cty.Value, flags []string) cty.Value {
	for _, flag := range flags {
		v = with(v, flag, cty.False)
	}
	return v
}

func with(v cty.Value, name string, attribute cty.Value) cty.Value {
	attributes := v.AsValueMap()
	attributes[name] = attribute
	return cty.ObjectVal(attributes)
}

// withTimeouts adds to an import's private data what the legacy SDK plans for a
// create, which is the configuration's timeouts. A key that starts with "_" is only
// for the create itself.
func withTimeouts(imported, planned []byte) []byte {
	var kept, added map[string]json.RawMessage
	if len(imported) > 0 && json.Unmarshal(imported, &kept) != nil || json.Unmarshal(planned, &added) != nil {
		return imported
	}
	maps.DeleteFunc(added, func(key string, _ json.RawMessage) bool { return strings.HasPrefix(key, "_") })
	if len(added) == 0 {
		return imported
	}
	merged := map[string]json.RawMessage{}
	maps.Copy(merged, kept)
	maps.Copy(merged, added)
	private, _ := json.Marshal(merged) // What was decoded can be encoded.
	return private
}
