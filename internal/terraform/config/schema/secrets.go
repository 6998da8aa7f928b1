package schema

import "github.com/zclconf/go-cty/cty"

// Secrets lists the strings in a value that a mark or the schema makes sensitive.
func (b *Block) Secrets(marked cty.Value) (secrets []string) {
	v, paths := Unmark(marked)
	for _, path := range b.SensitivePaths(v, paths) {
		part, _ := path.Get(v)
		for _, leaf := range cty.DeepValues(part) {
			if leaf.Type() == cty.String && leaf.IsKnown() && !leaf.IsNull() {
				secrets = append(secrets, leaf.AsString())
			}
		}
	}
	return secrets
}
