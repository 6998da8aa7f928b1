package settings

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Names lists settings of one type, with spaces between them. A name that ends in "!" is required.
type Names struct {
	Type  cty.Type
	Names string
}

// Attributes makes the attributes of a schema.
func Attributes(groups ...Names) map[string]*schema.Attribute {
	attributes := map[string]*schema.Attribute{}
	for _, group := range groups {
		for word := range strings.FieldsSeq(group.Names) {
			name, required := strings.CutSuffix(word, "!")
			attributes[name] = &schema.Attribute{Type: group.Type, Required: required, Optional: !required}
		}
	}
	return attributes
}

// Object makes an optional attribute that holds one object.
func Object(groups ...Names) *schema.Attribute {
	return &schema.Attribute{Optional: true, Nested: &schema.Object{Nesting: schema.NestingSingle, Attributes: Attributes(groups...)}}
}

// Of names settings of a type.
func Of(ty cty.Type, names string) Names { return Names{ty, names} }
