package config

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

var (
	movedSchema            = schemaOf("from! to!")
	removedSchema          = schemaOf("from!", "lifecycle", "connection", "provisioner type")
	removedLifecycleSchema = schemaOf("destroy")
	importSchema           = schemaOf("id identity to! provider for_each")
)

func (d *decoder) target(content *hcl.BodyContent, name string) (addrs.Target, bool) {
	expr := expression(content, name)
	if expr == nil {
		return addrs.Target{}, false
	}
	traversal, diags := hcl.AbsTraversalForExpr(expr)
	if !d.add(diags) {
		return addrs.Target{}, false
	}
	target, diags := addrs.TargetFromTraversal(traversal)
	return target, d.add(diags)
}

func (d *decoder) moved(block *hcl.Block) {
	content := d.content(block.Body, movedSchema)
	from, fromOK := d.target(content, "from")
	to, toOK := d.target(content, "to")
	if !fromOK || !toOK {
		return
	}
	if from.IsModule() != to.IsModule() {
		d.errorf(block.DefRange, `Invalid "moved" addresses`, `The "from" and "to" addresses must either both refer to resources or both refer to modules.`)
	}
	d.module.Moved = append(d.module.Moved, &Moved{from, to, block.DefRange})
}

func (d *decoder) removed(block *hcl.Block) {
	content := d.content(block.Body, removedSchema)
	from, ok := d.target(content, "from")
	if !ok {
		return
	}
	r := &Removed{From: from, Provisioners: d.provisioners(content), DeclRange: block.DefRange}
	if !d.constant(d.lifecycle(content, removedLifecycleSchema), "destroy", &r.Destroy) {
		d.warnf(block.DefRange, "Missing lifecycle from the removed block",
			"Without lifecycle { destroy = ... }, the objects are forgotten and not destroyed. Say which you mean.")
	}
	switch at := content.Attributes["from"].Expr.Range(); {
	case from.Key != addrs.NoKey || from.Module != from.Module.Module().Unkeyed():
		d.errorf(at, "Instance keys are not allowed", "A removed block names a whole resource or module call, without instance keys.")
	case from.Resource.Mode == addrs.Data:
		d.errorf(at, "Data source address is not allowed", "A data source is forgotten by deleting its block.")
	case from.IsModule() && len(r.Provisioners) > 0:
		d.errorf(block.DefRange, `Invalid "removed" block`, "A removed block with provisioners can only name a resource.")
	}
	for _, p := range r.Provisioners {
		if !p.OnDestroy {
			d.errorf(p.DeclRange, `Invalid "removed.provisioner" block`, "A removed block can only contain provisioners with when = destroy.")
		}
	}
	d.module.Removed = append(d.module.Removed, r)
}

func (d *decoder) importBlock(block *hcl.Block) {
	content := d.content(block.Body, importSchema)
	i := &Import{To: expression(content, "to"), ID: expression(content, "id"), ForEach: expression(content, "for_each"), DeclRange: block.DefRange}
	if identity := expression(content, "identity"); (identity == nil) == (i.ID == nil) {
		d.errorf(block.DefRange, "Invalid import block", "An import block names its object by either id or identity, and not by both.")
		return
	} else if identity != nil {
		i.ID = identity
		i.ByIdentity = true
	}
	if expr := expression(content, "provider"); expr != nil {
		if ref, ok := d.providerRef(expr); ok {
			i.ProviderRef = &ref
		}
	}
	if i.To != nil {
		i.To = d.native(i.To)
	}
	if i.To == nil {
		return
	}
	to, diags := importTarget(i.To, anyKey)
	if d.add(diags) {
		i.Resource = to.Config()
		d.module.Imports = append(d.module.Imports, i)
	}
}

// bindImports checks import blocks against each other and the module's resources.
func (d *decoder) bindImports() {
	seen := map[addrs.Instance]*Import{}
	for _, i := range d.module.Imports {
		if len(i.Variables()) == 0 {
			if to, diags := i.Instance(nil); !diags.HasErrors() {
				if first := seen[to]; first != nil {
					d.errorf(i.DeclRange, "Duplicate import configuration", "An import block for %s was already declared at %s.", to, first.DeclRange)
				}
				seen[to] = i
			}
		}
		if i.ProviderRef == nil {
			continue
		}
		if !i.Resource.Module.IsRoot() {
			d.errorf(i.ProviderRef.Range, "Invalid import provider argument",
				"A resource in a module is imported with its own provider. Use the providers argument of the module block.")
		} else if r := d.module.Resources[i.Resource.Resource]; r != nil && (r.ProviderRef.Addr != i.ProviderRef.Addr || r.ProviderRef.Range == r.TypeRange) {
			d.errorf(i.ProviderRef.Range, "Invalid import provider argument",
				"The block of %s must have the same provider argument.", r.Addr)
		}
	}
}
