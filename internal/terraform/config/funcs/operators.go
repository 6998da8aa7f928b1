package funcs

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Whether a value is null tells nothing of the secrets inside it. cty knows that, but HCL's
// operators take all marks off before they ask, and put them all on the answer.
func init() {
	for operator, compare := range map[*hclsyntax.Operation]func(a, b cty.Value) cty.Value{
		hclsyntax.OpEqual:    cty.Value.Equals,
		hclsyntax.OpNotEqual: cty.Value.NotEqual,
	} {
		operator.Impl = define(cty.Bool, func(args []cty.Value) (cty.Value, error) { return compare(args[0], args[1]), nil },
			anything(param("a", cty.DynamicPseudoType)), anything(param("b", cty.DynamicPseudoType)))
	}
}
