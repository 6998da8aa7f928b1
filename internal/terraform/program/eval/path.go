package eval

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Path converts a relative traversal, as far as its keys are strings or whole numbers.
func Path(t hcl.Traversal) schema.Path {
	var path schema.Path
	for _, step := range t {
		switch s := step.(type) {
		case hcl.TraverseRoot:
			path = append(path, schema.Step{Name: s.Name})
		case hcl.TraverseAttr:
			path = append(path, schema.Step{Name: s.Name})
		case hcl.TraverseIndex:
			switch key, _ := addrs.KeyFromValue(s.Key); key.Kind() {
			case addrs.StringKeyKind:
				path = append(path, schema.Step{Kind: schema.StepKey, Name: key.Text()})
			case addrs.IntKeyKind:
				path = append(path, schema.Step{Kind: schema.StepIndex, Index: int64(key.Int())})
			default:
				return path
			}
		}
	}
	return path
}
