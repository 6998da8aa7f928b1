package change

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Restorer puts back into an imported object the arguments that it was made with.
type Restorer struct {
	// Replace lists where the provider would replace the imported object.
	Replace []schema.Path
	// ImportID is what the object has just been imported by. It is empty for a
	// stored object, whose configuration may have been edited since.
	ImportID string
	// Unfinished is set when an argument could not be put back, for it is not known yet.
	Unfinished bool
}

// versions is one part of an object: as it was imported, as the provider plans it for
// a create, as it plans it for an update of the import, and as it is configured.
type versions struct{ found, created, updated, config cty.Value }

// Restore gives found with the value of a create in each argument that no update would
// mend: where the provider overlooks the difference, or would replace the object for it.
func (r *Restorer) Restore(b *schema.Block, found, created, updated, config cty.Value) cty.Value {
	return r.part(b, nil, versions{found, created, updated, config})
}

func (r *Restorer) part(b *schema.Block, path schema.Path, v versions) cty.Value {
	if a := b.AttributeAt(path); a != nil && a.Computed && !a.Optional {
		return v.found
	}
	if v.alike() {
		return schema.MapElements(v.found, func(key, _ cty.Value) cty.Value {
			step := schema.ElementStep(v.found, key)
			return r.part(b, path.With(step), v.at(step))
		})
	}
	replaces := slices.ContainsFunc(r.Replace, func(p schema.Path) bool { return p.HasPrefix(path) || path.HasPrefix(p) })
	updates := !v.updated.RawEquals(v.found)
	switch {
	case !v.config.IsWhollyKnown():
		r.Unfinished = r.Unfinished || replaces || !updates
		return v.found
	case !replaces && (updates || !v.created.IsWhollyKnown()), !v.created.IsKnown():
		return v.found
	case replaces && !blank(v.created) && r.vouchesFor(v.found):
		return v.found
	}
	return cty.UnknownAsNull(v.created)
}

// vouchesFor reports whether an imported value that contradicts the configuration is
// sure to be no placeholder.
func (r *Restorer) vouchesFor(found cty.Value) bool {
	if blank(found) {
		return false
	}
	return r.ImportID == "" || found.Type() == cty.String && strings.Contains(r.ImportID, found.AsString())
}

// alike reports whether the import and the create have elements that can be paired.
func (v versions) alike() bool {
	if !present(v.found) || !present(v.created) || !present(v.updated) {
		return false
	}
	ty := v.found.Type()
	if !ty.Equals(v.created.Type()) {
		return false
	}
	return ty.IsObjectType() || ty.IsListType() && ty.ElementType().IsObjectType() && v.found.LengthInt() == v.created.LengthInt()
}

func (v versions) at(step schema.Step) versions {
	get := func(whole cty.Value) cty.Value {
		if part, ok := (schema.Path{step}).Get(whole); ok {
			return part
		}
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return versions{get(v.found), get(v.created), get(v.updated), get(v.config)}
}

// blank reports whether a known value is null, or what the legacy SDK stores for null.
func blank(v cty.Value) bool {
	if v.IsNull() {
		return true
	}
	if v.CanIterateElements() {
		return v.LengthInt() == 0
	}
	return v.RawEquals(cty.StringVal("")) || v.RawEquals(cty.False) || v.RawEquals(cty.Zero)
}
