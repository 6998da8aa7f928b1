package render

import (
	"fmt"
	"io"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// State writes every object and output. schemas goes by source address.
func State(w io.Writer, s *tfstate.State, schemas map[string]*schema.Provider, o Options) error {
	p := newPrinter(w, o)
	p.bare = true
	if len(s.Objects)+len(s.Outputs) == 0 {
		p.put("The state file is empty. No resources are represented.\n")
	}
	for i, object := range s.Objects {
		if i > 0 {
			p.put("\n")
			if object.Address.Module != s.Objects[i-1].Address.Module {
				p.put("\n")
			}
		}
		if err := p.object(object, object.SchemaIn(schemas)); err != nil {
			return err
		}
	}
	if len(s.Outputs) > 0 {
		p.put("\n\nOutputs:\n\n")
	}
	for _, output := range s.Outputs {
		v, err := output.Value()
		if err != nil {
			return err
		}
		if output.Sensitive && !o.ShowSensitive {
			v = hide(v)
		}
		p.put(terminal.CleanLine(output.Name), " = ")
		p.value(compare(pair{after: v}), place{all: true})
		p.put("\n")
	}
	return p.Flush()
}

// Object writes one object of the state. If r is nil, or not the schema that the
// object was stored in, its attributes are shown as they are stored.
func Object(w io.Writer, object *tfstate.Object, r *schema.Resource, o Options) error {
	p := newPrinter(w, o)
	p.bare = true
	if err := p.object(object, r); err != nil {
		return err
	}
	return p.Flush()
}

func (p *printer) object(o *tfstate.Object, r *schema.Resource) error {
	body, err := p.objectBody(o, r)
	if err != nil {
		return err
	}
	p.put("# ", terminal.CleanLine(o.Address.String()), ":")
	if o.Deposed != "" {
		p.put(" (deposed object ", terminal.CleanLine(o.Deposed), ")")
	} else if o.Tainted {
		p.put(" (tainted)")
	}
	p.put("\n")
	p.resource(o.Address.Resource, body, place{all: true})
	return nil
}

func (p *printer) objectBody(o *tfstate.Object, r *schema.Resource) (*node, error) {
	if r != nil && r.Block != nil {
		if v, err := o.Value(r.Block.ImpliedType()); err == nil {
			return compareBlock(pair{after: p.screen(v, r.Block)}, r.Block), nil
		}
	}
	attributes := map[string]cty.Value{}
	for name, text := range o.AttributesFlat {
		attributes[name] = cty.StringVal(text)
	}
	if len(o.Attributes) > 0 {
		v := parseJSON(string(o.Attributes))
		if !filled(v) || !v.Type().IsObjectType() {
			return nil, fmt.Errorf("the attributes of %s cannot be shown without its provider's schema", o)
		}
		attributes = members(v)
	}
	body := &node{kind: block}
	for name, values := range (pair{after: cty.ObjectVal(attributes), untyped: true}).byKey() {
		if values.after.IsNull() {
			continue
		}
		// Without types a path cannot be followed for sure, so all of it is hidden.
		if holdsSecret(o, r, name) && !p.ShowSensitive {
			values.after = hide(values.after)
		}
		body.children = append(body.children, compare(values).named(name))
	}
	return body, nil
}

func holdsSecret(o *tfstate.Object, r *schema.Resource, attribute string) bool {
	for _, path := range o.Sensitive {
		if len(path) == 0 || path[0].Name == attribute {
			return true
		}
	}
	return r != nil && r.Block != nil && r.Block.Attributes[attribute] != nil && r.Block.Attributes[attribute].Sensitive
}
