package tfstate

import (
	"encoding/json"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// SchemaIn finds the schema of the object's type among those of providers, which
// are keyed by source address. It is nil if there is none.
func (o *Object) SchemaIn(schemas map[string]*schema.Provider) *schema.Resource {
	stored, err := addrs.ParseProviderConfig(o.Provider)
	if err != nil {
		return nil
	}
	source := AdoptProvider(stored.Provider, func(p addrs.Provider) bool { return schemas[p.String()] != nil })
	return schemas[source.String()].Of(o.Address.Resource)
}

// ID is the object's id attribute, or empty.
func (o *Object) ID() string {
	var attributes struct {
		ID string `json:"id"`
	}
	if json.Unmarshal(o.Attributes, &attributes) != nil {
		return o.AttributesFlat["id"]
	}
	return attributes.ID
}

// ShownID is ID unless that is sensitive.
func (o *Object) ShownID() string {
	if slices.ContainsFunc(o.Sensitive, schema.Attr("id").HasPrefix) {
		return ""
	}
	return o.ID()
}
