// Package encryption encrypts states and plans as OpenTofu does, so that either tool reads
// the other's. It links the clouds' SDKs and handles keys, so only the command line may import it.
//
// Nothing is evaluated, derived or asked of a service before it is needed. A nil *Keys and a
// nil *Cipher stand for a configuration without encryption.
package encryption

import (
	"cmp"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// Keys is a folder's encryption. It is safe for concurrent use.
type Keys struct {
	root *config.Module
	env  settings.Env
	// block is nil if TF_ENCRYPTION cannot be read, and invalid then says why.
	block   *config.Encryption
	invalid error

	// mu is held across derivations and calls, so that none is made twice.
	mu      sync.Mutex
	inputs  config.Inputs
	scopes  map[string]*config.Config
	ciphers map[cipherKey]*Cipher
}

type cipherKey struct{ workspace, target string }

// New gives the encryption of a root module and of TF_ENCRYPTION. What is wrong with
// it is told when it is used, since a folder without its keys can still be validated.
func New(root *config.Module, inputs config.Inputs, env settings.Env) *Keys {
	block, diags := root.EncryptionWith(env.Vars.Get(config.EncryptionVariable))
	if block == nil && !diags.HasErrors() {
		return nil
	}
	k := &Keys{root: root, env: env, invalid: diags.Err()}
	if k.invalid == nil {
		k.block = block
	}
	k.SetInputs(inputs)
	return k
}

// Missing lists the variables that the keys need, and that have no value.
func (k *Keys) Missing() []*config.Variable {
	if k == nil || k.block == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	used := k.block.Uses(k.root)
	return slices.DeleteFunc(k.inputs.Missing(k.root), func(v *config.Variable) bool { return !slices.Contains(used, v) })
}

// SetInputs replaces the values of the variables. Ciphers must be asked for again.
func (k *Keys) SetInputs(inputs config.Inputs) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.inputs = inputs
	k.scopes = map[string]*config.Config{}
	k.ciphers = map[cipherKey]*Cipher{}
}

// Withhold gives a bundle without the keys. One whose root is another folder does not have them.
func (k *Keys) Withhold(b config.Bundle) config.Bundle {
	if k == nil || k.block == nil || b.Root != "" {
		return b
	}
	return b.WithoutKeys(k.root, k.block)
}

// Warnings says what the user should know of the encryption before a run.
func (k *Keys) Warnings() diag.List {
	if k == nil || k.block == nil {
		return nil
	}
	for _, part := range k.block.Parts {
		if part.Type == unencrypted {
			return diag.Warningf("Unencrypted method configured",
				"It lets a state or a plan that is not encrypted be read. Remove it when the migration is done.").At(k.block.DeclRange)
		}
	}
	return nil
}

// State gives the cipher of a workspace's state.
func (k *Keys) State(workspace string) *Cipher { return k.cipher(workspace, config.StateTarget) }

// Plan gives the cipher of a workspace's saved plans.
func (k *Keys) Plan(workspace string) *Cipher { return k.cipher(workspace, config.PlanTarget) }

// Remote gives the cipher of the terraform_remote_state that remote_state_data_source knows by a name.
func (k *Keys) Remote(workspace, name string) *Cipher {
	return cmp.Or(k.cipher(workspace, config.RemoteTarget+name), k.cipher(workspace, config.RemoteDefaultTarget))
}

// DecryptsRemoteStates reports whether Remote can give a cipher.
func (k *Keys) DecryptsRemoteStates() bool {
	return k != nil && k.block != nil && k.block.DecryptsRemoteStates()
}

func (k *Keys) cipher(workspace, target string) *Cipher {
	switch {
	case k == nil:
		return nil
	case k.invalid != nil:
		return &Cipher{keys: k, invalid: k.invalid}
	case k.block.Targets[target] == nil:
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	key := cipherKey{workspace, target}
	if k.ciphers[key] == nil {
		c := &Cipher{keys: k, workspace: workspace, readers: map[readerKey]method{}}
		c.methods, c.invalid = k.methodsOf(k.block.Targets[target], target)
		k.ciphers[key] = c
	}
	return k.ciphers[key]
}

// methodsOf lists a target's method and then its fallbacks.
func (k *Keys) methodsOf(target *config.EncryptionTarget, name string) (methods []*config.EncryptionPart, _ error) {
	for t := target; t != nil; t = t.Fallback {
		if t.Method == nil {
			return nil, diag.Errorf("No encryption method", "Nothing says how to encrypt the %s. Set \"method\" in this block, or in %s.",
				name, config.EncryptionVariable).At(t.DeclRange).Err()
		}
		traversal, _ := hcl.AbsTraversalForExpr(t.Method) // any other expression names no part
		part, err := k.part("method", traversal, t.Method.Range())
		if err != nil {
			return nil, err
		}
		if part.Type == unencrypted && target.Enforced {
			return nil, diag.Errorf("Unencrypted method is forbidden", "The %s block is enforced, so it cannot use %s.", name, part.Address).At(t.Method.Range()).Err()
		}
		methods = append(methods, part)
	}
	return methods, nil
}

// part finds the block that a reference such as method.aes_gcm.main begins with.
func (k *Keys) part(kind string, reference hcl.Traversal, at hcl.Range) (*config.EncryptionPart, error) {
	if len(reference) < 3 || reference.RootName() != kind {
		return nil, diag.Errorf("Invalid reference", "A reference of the form %s.TYPE.NAME is required.", kind).At(at).Err()
	}
	address := kind + "." + stepName(reference[1]) + "." + stepName(reference[2])
	if k.block.Parts[address] == nil {
		return nil, diag.Errorf("Reference to undeclared "+kind, "Neither the encryption block nor %s declares %s.", config.EncryptionVariable, address).At(at).Err()
	}
	return k.block.Parts[address], nil
}

func stepName(step hcl.Traverser) string {
	if attr, ok := step.(hcl.TraverseAttr); ok {
		return attr.Name
	}
	if index, ok := step.(hcl.TraverseIndex); ok && index.Key.Type() == cty.String {
		return index.Key.AsString()
	}
	return ""
}

// scope gives what a workspace's expressions are evaluated in. It has a module of its own,
// since a run in this process rewrites the expressions of the one that it shares.
func (k *Keys) scope(workspace string) (*config.Config, error) {
	if k.scopes[workspace] != nil {
		return k.scopes[workspace], nil
	}
	scope, _, diags := config.CollectRoot(k.env.Dir, config.Options{Workspace: workspace, Inputs: k.inputs})
	if diags.HasErrors() {
		return nil, diags.Err()
	}
	for _, v := range k.block.Uses(scope.Module) {
		if err := validate(scope, v); err != nil {
			return nil, err
		}
	}
	k.scopes[workspace] = scope
	return scope, nil
}

// validate holds a variable against its rules, since no run sees one that only the keys use.
func validate(scope *config.Config, v *config.Variable) error {
	for _, rule := range v.Validations {
		// A variable without a value is told of where it is used.
		value, diags := scope.Evaluate(rule.Condition)
		value, _ = value.UnmarkDeep()
		if passed, err := convert.Convert(value, cty.Bool); diags.HasErrors() || err != nil || !passed.RawEquals(cty.False) {
			continue
		}
		detail := "Its value fails a validation, whose message is not shown since it is made from a secret."
		if message, _ := scope.Evaluate(rule.ErrorMessage); !message.IsMarked() && message.Type() == cty.String && message.IsKnown() && !message.IsNull() {
			detail = message.AsString()
		}
		return diag.Errorf("Invalid value for variable", "%s", detail).At(v.DeclRange).Err()
	}
	return nil
}
