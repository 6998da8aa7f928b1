package config

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// EncryptionVariable holds the inside of an encryption block, which is laid over the configuration's.
const EncryptionVariable = "TF_ENCRYPTION"

// The keys of Encryption.Targets. That of one remote state is RemoteTarget with its name after it.
const (
	StateTarget         = "state"
	PlanTarget          = "plan"
	RemoteDefaultTarget = "default"
	RemoteTarget        = "remote_state_data_source."
)

// Encryption is an encryption block. Only the command line evaluates it.
type Encryption struct {
	// Parts is keyed by address, such as "key_provider.pbkdf2.main" or "method.aes_gcm.main".
	Parts     map[string]*EncryptionPart
	Targets   map[string]*EncryptionTarget
	DeclRange hcl.Range
}

// EncryptionPart is a key_provider or method block.
type EncryptionPart struct {
	Address, Type string
	// Alias is the name under which a key provider's metadata are stored, if that is not its address.
	Alias     string
	Config    hcl.Body
	DeclRange hcl.Range
	// arguments also has those that an override has replaced.
	arguments []hcl.Expression
}

// EncryptionTarget says how one kind of file is encrypted.
type EncryptionTarget struct {
	Enforced bool
	// Method is nil if the block leaves it to TF_ENCRYPTION.
	Method    hcl.Expression
	Fallback  *EncryptionTarget
	DeclRange hcl.Range
}

var (
	encryptionSchema    = schemaOf("", "key_provider type name", "method type name", "state", "plan", "remote_state_data_sources")
	metadataAliasSchema = schemaOf("encrypted_metadata_alias")
	remoteTargetsSchema = schemaOf("", "default", "remote_state_data_source name")
	targetSchema        = schemaOf("method", "fallback")
	enforceableSchema   = schemaOf("method enforced", "fallback")
)

// RootModule reads a folder's own module, for a command that needs only its encryption.
func RootModule(dir string) (*Module, diag.List) {
	files, diags := newDisk(dir, Options{}).files(".")
	if diags.HasErrors() {
		return nil, diags
	}
	return sharedModule(".", files)
}

// EncryptionWith gives the module's encryption block under the text of TF_ENCRYPTION, or nil if there is neither.
func (m *Module) EncryptionWith(text string) (*Encryption, diag.List) {
	source := bytes.TrimSpace(textfile.Source([]byte(text)))
	if len(source) == 0 {
		return m.Encryption, nil
	}
	parse := syntax.ParseHCL
	if source[0] == '{' {
		parse = syntax.ParseJSON
	}
	file, diags := parse(EncryptionVariable, []byte(text))
	if diags.HasErrors() {
		return nil, diags
	}
	var d decoder
	top := d.encryption(file.Body, hcl.Range{Filename: EncryptionVariable, Start: hcl.InitialPos, End: hcl.InitialPos})
	return m.Encryption.under(top), d.diags
}

// encryptionBlocks reads the blocks inside one file's terraform blocks, or inside those of all normal files.
func (d *decoder) encryptionBlocks(nested hcl.Blocks) {
	if block := d.single(&hcl.BodyContent{Blocks: nested}, "encryption"); block != nil {
		d.module.Encryption = d.module.Encryption.under(d.encryption(block.Body, block.DefRange))
	}
}

func (d *decoder) encryption(body hcl.Body, at hcl.Range) *Encryption {
	e := &Encryption{Parts: map[string]*EncryptionPart{}, Targets: map[string]*EncryptionTarget{}, DeclRange: at}
	content := d.content(body, encryptionSchema)
	for _, block := range content.Blocks {
		if len(block.Labels) > 0 {
			d.encryptionPart(e, block)
		}
	}
	for _, name := range []string{StateTarget, PlanTarget} {
		if block := d.single(content, name); block != nil {
			e.Targets[name] = d.encryptionTarget(block, enforceableSchema)
		}
	}
	if block := d.single(content, "remote_state_data_sources"); block != nil {
		d.remoteTargets(e, block)
	}
	return e
}

func (d *decoder) encryptionPart(e *Encryption, block *hcl.Block) {
	address := block.Type + "." + strings.Join(block.Labels, ".")
	part := &EncryptionPart{Address: address, Type: block.Labels[0], Config: block.Body, DeclRange: block.DefRange}
	if block.Type == "key_provider" {
		var meta *hcl.BodyContent
		meta, part.Config = d.split(block.Body, metadataAliasSchema)
		d.constant(meta, "encrypted_metadata_alias", &part.Alias)
	}
	// What is wrong with the body depends on its type, and is told when that is evaluated.
	attrs, _ := part.Config.JustAttributes()
	for _, attr := range attrs {
		part.arguments = append(part.arguments, attr.Expr)
	}
	nested, _, _ := part.Config.PartialContent(endpointsSchema)
	for _, inner := range nested.Blocks {
		attrs, _ := inner.Body.JustAttributes()
		for _, attr := range attrs {
			part.arguments = append(part.arguments, attr.Expr)
		}
	}
	if first := e.Parts[address]; first != nil {
		d.errorf(block.DefRange, "Duplicate "+block.Type, "%s has already been declared at %s.", address, first.DeclRange)
	}
	e.Parts[address] = part
}

// endpointsSchema has the only block that any key provider takes.
var endpointsSchema = schemaOf("", "endpoints")

func (d *decoder) remoteTargets(e *Encryption, block *hcl.Block) {
	content := d.content(block.Body, remoteTargetsSchema)
	if block := d.single(content, RemoteDefaultTarget); block != nil {
		e.Targets[RemoteDefaultTarget] = d.encryptionTarget(block, targetSchema)
	}
	for _, block := range content.Blocks.OfType("remote_state_data_source") {
		name := RemoteTarget + block.Labels[0]
		if first := e.Targets[name]; first != nil {
			d.errorf(block.DefRange, "Duplicate remote_state_data_source", "%q has already been declared at %s.", block.Labels[0], first.DeclRange)
		}
		e.Targets[name] = d.encryptionTarget(block, targetSchema)
	}
}

func (d *decoder) encryptionTarget(block *hcl.Block, s *hcl.BodySchema) *EncryptionTarget {
	content := d.content(block.Body, s)
	t := &EncryptionTarget{Method: expression(content, "method"), DeclRange: block.DefRange}
	d.constant(content, "enforced", &t.Enforced)
	if fallback := d.single(content, "fallback"); fallback != nil {
		t.Fallback = d.encryptionTarget(fallback, targetSchema)
	}
	return t
}

// under gives e with top laid over it, argument by argument. Nothing takes "enforced" back.
func (e *Encryption) under(top *Encryption) *Encryption {
	if e == nil {
		return top
	}
	merged := &Encryption{Parts: maps.Clone(e.Parts), Targets: maps.Clone(e.Targets), DeclRange: e.DeclRange}
	for address, part := range top.Parts {
		both := *part
		if base := e.Parts[address]; base != nil {
			both.Alias = cmp.Or(part.Alias, base.Alias)
			both.Config = overlay{base: base.Config, top: part.Config}
			both.arguments = slices.Concat(base.arguments, part.arguments)
		}
		merged.Parts[address] = &both
	}
	for name, target := range top.Targets {
		both := *target
		if base := e.Targets[name]; base != nil {
			both.Enforced = target.Enforced || base.Enforced
			both.Fallback = cmp.Or(target.Fallback, base.Fallback)
			if both.Method == nil {
				both.Method = base.Method
			}
		}
		merged.Targets[name] = &both
	}
	return merged
}

// DecryptsRemoteStates reports whether any terraform_remote_state has a method.
func (e *Encryption) DecryptsRemoteStates() bool {
	for name := range e.Targets {
		if name != StateTarget && name != PlanTarget {
			return true
		}
	}
	return false
}
