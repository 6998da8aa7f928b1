package addrs

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
)

// RefKind is what an expression refers to.
type RefKind uint8

// The kinds of reference. Each is named for its first word, but for RefResource,
// which covers data sources too, and RefTerraform, which is also spelled "tofu".
const (
	RefResource RefKind = iota
	RefVar
	RefLocal
	RefModule
	RefCount
	RefEach
	RefPath
	RefTerraform
	RefSelf
)

var refWords = [...]string{
	RefVar: "var", RefLocal: "local", RefModule: "module", RefCount: "count",
	RefEach: "each", RefPath: "path", RefTerraform: "terraform", RefSelf: "self",
}

// Subject is the thing referred to, within one module. It is comparable.
type Subject struct {
	Kind RefKind
	// Name follows the first word: the variable, local value or module call, or
	// "index", "key", "root", "workspace"... It is not checked against any list.
	Name string
	// Resource is set for RefResource.
	Resource Resource
	// Key is a literal index after a resource or module call.
	Key Key
	// Output is the attribute after a module call and its Key, if there is one.
	Output string
}

func (s Subject) String() string {
	if s.Kind == RefResource {
		return s.Resource.String() + s.Key.String()
	}
	return join(join(refWords[s.Kind], s.Name)+s.Key.String(), s.Output)
}

// Reference is one use of a Subject.
type Reference struct {
	Subject
	// Remaining is what the traversal goes on to select within the subject.
	Remaining hcl.Traversal
	// Range covers the subject, without Remaining.
	Range hcl.Range
}

// ParseReference reads one of an expression's Variables.
func ParseReference(t hcl.Traversal) (Reference, hcl.Diagnostics) {
	var ref Reference
	var diags hcl.Diagnostics
	switch root := t.RootName(); root {
	case "self":
		ref.Kind, ref.Remaining = RefSelf, t[1:]
	case "resource", "data", "ephemeral":
		ref, diags = resourceReference(ModeOf(root), t[1:], t.SourceRange())
	case "template", "lazy", "arg":
		diags = invalid("Reserved symbol name", fmt.Sprintf("The symbol name %q is reserved. If a provider has a resource "+
			`type of this name, add the prefix "resource." to refer to it.`, root), t.SourceRange())
	default:
		if kind := refKind(root); kind != RefResource {
			ref, diags = namedReference(kind, t)
		} else {
			ref, diags = resourceReference(Managed, t, t.SourceRange())
		}
	}
	if diags.HasErrors() {
		return Reference{}, diags
	}
	ref.Range = t[:len(t)-len(ref.Remaining)].SourceRange()
	return ref, nil
}

// ParseReferences reads several traversals, and leaves out the invalid ones.
func ParseReferences(traversals []hcl.Traversal) ([]Reference, hcl.Diagnostics) {
	refs := make([]Reference, 0, len(traversals))
	var diags hcl.Diagnostics
	for _, t := range traversals {
		if IsTypeKeyword(t) {
			continue
		}
		ref, more := ParseReference(t)
		if diags = append(diags, more...); !more.HasErrors() {
			refs = append(refs, ref)
		}
	}
	return refs, diags
}

// IsTypeKeyword reports whether a traversal is the name of a type, as convert takes one.
// It refers to nothing, and is an error when it is evaluated anywhere else.
func IsTypeKeyword(t hcl.Traversal) bool {
	name := t.RootName()
	return len(t) == 1 && (name == "string" || name == "number" || name == "bool" || name == "any")
}

func refKind(word string) RefKind {
	if word == "tofu" {
		return RefTerraform
	}
	for kind, w := range refWords {
		if w == word {
			return RefKind(kind)
		}
	}
	return RefResource
}

func namedReference(kind RefKind, t hcl.Traversal) (ref Reference, diags hcl.Diagnostics) {
	if len(t) < 2 || stepName(t[1]) == "" {
		return ref, invalid("Invalid reference", fmt.Sprintf(
			"The %q object cannot be accessed directly. Instead, access one of its attributes.", t.RootName()), t.SourceRange())
	}
	ref.Kind, ref.Name, ref.Remaining = kind, stepName(t[1]), t[2:]
	if kind != RefModule {
		return ref, nil
	}
	ref.Key, ref.Remaining, diags = cutStepKey(ref.Remaining)
	if len(ref.Remaining) > 0 && stepName(ref.Remaining[0]) != "" {
		ref.Output, ref.Remaining = stepName(ref.Remaining[0]), ref.Remaining[1:]
	}
	return ref, diags
}

func resourceReference(mode Mode, t hcl.Traversal, whole hcl.Range) (ref Reference, diags hcl.Diagnostics) {
	if len(t) < 2 || stepName(t[0]) == "" || stepName(t[1]) == "" {
		detail := "A reference to a resource type must be followed by at least one attribute access, specifying the resource name."
		if mode != Managed {
			detail = fmt.Sprintf("The %q object must be followed by two attribute names: the type and the resource name.", mode)
		}
		return ref, invalid("Invalid reference", detail, whole)
	}
	ref.Resource = Resource{mode, stepName(t[0]), stepName(t[1])}
	ref.Key, ref.Remaining, diags = cutStepKey(t[2:])
	return ref, diags
}
