package record

import "github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"

// These options are kept in Foreign, under their names in Pulumi's file. There a worker of
// any release hands them on, and a stack that was pushed with them has them already.
const (
	hooksField       = "resourceHooks"
	hideDiffsField   = "hideDiff"
	replaceWithField = "replaceWith"
	triggerField     = "replacementTrigger"
)

// Occasion is when a hook runs, by its name in Pulumi's file.
type Occasion string

// The occasions.
const (
	BeforeCreate Occasion = "BeforeCreate"
	AfterCreate  Occasion = "AfterCreate"
	BeforeUpdate Occasion = "BeforeUpdate"
	AfterUpdate  Occasion = "AfterUpdate"
	BeforeDelete Occasion = "BeforeDelete"
	AfterDelete  Occasion = "AfterDelete"
	OnError      Occasion = "OnError"
)

// Hooks returns the names of the hooks for an occasion.
func (r *Resource) Hooks(on Occasion) []string {
	hooks, _ := r.Foreign[hooksField].(value.Map)
	return texts(hooks[string(on)])
}

// SetHooks names the hooks for each occasion.
func (r *Resource) SetHooks(names map[Occasion][]string) {
	hooks := value.Map{}
	for on, list := range names {
		if len(list) > 0 {
			hooks[string(on)] = listOf(list)
		}
	}
	r.setOption(hooksField, hooks, len(hooks) > 0)
}

// TakeHooks gives the resource the hooks of another.
func (r *Resource) TakeHooks(from *Resource) {
	hooks := from.Foreign[hooksField]
	r.setOption(hooksField, hooks, hooks != nil)
}

// HideDiffs returns the paths of the properties whose changes are not shown.
func (r *Resource) HideDiffs() []string { return texts(r.Foreign[hideDiffsField]) }

// SetHideDiffs sets what HideDiffs returns.
func (r *Resource) SetHideDiffs(paths []string) {
	r.setOption(hideDiffsField, listOf(paths), len(paths) > 0)
}

// ReplaceWith returns the URNs of the resources whose replacement replaces this one too.
func (r *Resource) ReplaceWith() []string { return texts(r.Foreign[replaceWithField]) }

// SetReplaceWith sets what ReplaceWith returns.
func (r *Resource) SetReplaceWith(urns []string) {
	r.setOption(replaceWithField, listOf(urns), len(urns) > 0)
}

// Trigger returns the value whose change replaces the resource, or nil.
func (r *Resource) Trigger() any { return r.Foreign[triggerField] }

// SetTrigger sets what Trigger returns.
func (r *Resource) SetTrigger(v any) { r.setOption(triggerField, v, v != nil) }

// setOption writes to a copy of Foreign, which copies of a Resource share.
func (r *Resource) setOption(field string, v any, set bool) {
	if _, has := r.Foreign[field]; !has && !set {
		return
	}
	r.Foreign = value.With(r.Foreign, value.Map{field: v})
	if !set {
		delete(r.Foreign, field)
	}
}

func texts(v any) []string {
	list, _ := v.([]any)
	var out []string
	for _, element := range list {
		if text, ok := element.(string); ok {
			out = append(out, text)
		}
	}
	return out
}

func listOf(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}
