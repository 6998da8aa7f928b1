package config

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

var provisionerSchema = schemaOf("when on_failure", "connection", "lifecycle", "_")

func (d *decoder) provisioners(content *hcl.BodyContent) []*Provisioner {
	var all []*Provisioner
	shared := d.single(content, "connection")
	for _, block := range content.Blocks.OfType("provisioner") {
		if kind := block.Labels[0]; schema.Provisioners[kind] == nil {
			d.errorf(block.DefRange, "Unknown provisioner", `There is no provisioner %q, only "local-exec", "remote-exec" and "file".`, kind)
			continue
		}
		all = append(all, d.provisioner(block, shared))
	}
	return all
}

func (d *decoder) provisioner(block, sharedConnection *hcl.Block) *Provisioner {
	content, rest := d.split(block.Body, provisionerSchema)
	d.reserved(content, "provisioner", "lifecycle")
	p := &Provisioner{
		Type:      block.Labels[0],
		Config:    rest,
		OnDestroy: d.choice(content, "when", "create", "destroy"),
		Continue:  d.choice(content, "on_failure", "fail", "continue"),
		DeclRange: block.DefRange,
	}
	for _, connection := range []*hcl.Block{d.single(content, "connection"), sharedConnection} {
		if connection != nil {
			p.Connections = append(p.Connections, connection.Body)
		}
	}
	if p.OnDestroy {
		for _, body := range append([]hcl.Body{rest}, p.Connections...) {
			d.checkOnlySelf(body)
		}
	}
	return p
}

// choice reports whether an attribute is the keyword other, rather than absent or the usual one.
func (d *decoder) choice(content *hcl.BodyContent, name, usual, other string) bool {
	expr := expression(content, name)
	if expr == nil {
		return false
	}
	word := hcl.ExprAsKeyword(d.unquoted(expr))
	if word != usual && word != other {
		d.errorf(expr.Range(), `Invalid "`+name+`" keyword`, "The %q argument requires one of the following keywords: %s or %s.", name, usual, other)
	}
	return word == other
}

// checkOnlySelf keeps what runs at destroy time from depending on things that may be gone by then.
func (d *decoder) checkOnlySelf(body hcl.Body) {
	attrs, _ := body.JustAttributes()
	for _, attr := range attributesInOrder(attrs) {
		refs, diags := addrs.ParseReferences(attr.Expr.Variables())
		d.add(diags)
		for _, ref := range refs {
			switch {
			case ref.Kind == addrs.RefSelf, ref.Kind == addrs.RefPath, ref.Kind == addrs.RefTerraform:
			case ref.Kind == addrs.RefCount && ref.Name == "index", ref.Kind == addrs.RefEach && ref.Name == "key":
			default:
				d.errorf(ref.Range, "Invalid reference from destroy provisioner", "Destroy-time provisioners and their connection "+
					"configurations may only reference attributes of the related resource, via 'self', 'count.index', or 'each.key'.")
			}
		}
	}
}
