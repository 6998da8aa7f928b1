package config

import (
	"bytes"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// A run's input is stored, sent to a fleet and saved with a plan, and a run needs no key. So the
// arguments of key providers and methods are taken out of it, and with them the variables and
// local values that nothing else refers to.

// Withheld says what Bundle.WithoutKeys has taken out of a root module.
type Withheld struct {
	Variables []string `msgpack:"variables,omitempty"`
	Locals    []string `msgpack:"locals,omitempty"`
	// Files lists those of the user's that hold what was taken out, or that it reads.
	Files []string `msgpack:"files,omitempty"`
	// RemoteKeys says that there are keys for remote states, which only the command line can therefore read.
	RemoteKeys bool `msgpack:"remote_keys,omitempty"`
}

// IsZero reports whether the bundle is the whole configuration.
func (w Withheld) IsZero() bool {
	return len(w.Variables)+len(w.Locals)+len(w.Files) == 0 && !w.RemoteKeys
}

// Uses lists by name the root module's variables that the encryption block depends on.
func (e *Encryption) Uses(root *Module) []*Variable {
	var used []*Variable
	for _, name := range namesOf(e.reach(root), addrs.RefVar) {
		used = append(used, root.Variables[name])
	}
	return used
}

func (e *Encryption) arguments() (all []hcl.Expression) {
	for _, part := range e.Parts {
		all = append(all, part.arguments...)
	}
	return all
}

// reach gives the variables and local values that the block depends on, each with the expressions of its declaration.
func (e *Encryption) reach(root *Module) map[addrs.Subject][]hcl.Expression {
	reached := map[addrs.Subject][]hcl.Expression{}
	for queue := e.arguments(); len(queue) > 0; queue = queue[1:] {
		refs, _ := addrs.ParseReferences(queue[0].Variables()) // evaluating tells what is wrong
		for _, ref := range refs {
			_, seen := reached[ref.Subject]
			switch {
			case seen:
			case ref.Kind == addrs.RefLocal && root.Locals[ref.Name] != nil:
				reached[ref.Subject] = []hcl.Expression{root.Locals[ref.Name].Expr}
				queue = append(queue, root.Locals[ref.Name].Expr)
			case ref.Kind == addrs.RefVar && root.Variables[ref.Name] != nil:
				reached[ref.Subject] = nil
				for _, rule := range root.Variables[ref.Name].Validations {
					reached[ref.Subject] = append(reached[ref.Subject], rule.Condition, rule.ErrorMessage)
				}
			}
		}
	}
	return reached
}

func namesOf(subjects map[addrs.Subject][]hcl.Expression, kind addrs.RefKind) (names []string) {
	for subject := range subjects {
		if subject.Kind == kind {
			names = append(names, subject.Name)
		}
	}
	slices.Sort(names)
	return names
}

// WithoutKeys gives the bundle of a root module without what only its encryption needs.
// Lines keep their numbers.
func (b Bundle) WithoutKeys(root *Module, e *Encryption) Bundle {
	files := slices.Clone(b.Dirs["."])
	parsed := make([]*hcl.File, len(files))
	var refs []addrs.Reference
	for i, f := range files {
		parsed[i], _ = syntax.Parse(f.Name, f.Data) // the module was made from it
		found, _ := addrs.ParseReferences(traversalsIn(parsed[i].Body))
		refs = append(refs, found...)
	}
	private := e.reach(root)
	dropShared(private, e.arguments(), refs)
	b.Withheld = Withheld{Variables: namesOf(private, addrs.RefVar), Locals: namesOf(private, addrs.RefLocal), RemoteKeys: e.DecryptsRemoteStates()}

	secrets := e.arguments()
	for _, name := range b.Withheld.Locals {
		secrets = append(secrets, root.Locals[name].Expr)
	}
	b.Withheld.Files = filesReadBy(secrets)
	for i, f := range files {
		text := bytes.Clone(parsed[i].Bytes)
		for _, expr := range slices.Concat(secrets, defaultsIn(parsed[i].Body, root, b.Withheld.Variables)) {
			if expr.Range().Filename == f.Name {
				blank(expr.Range().SliceBytes(text))
			}
		}
		if !bytes.Equal(text, parsed[i].Bytes) {
			files[i].Data = text
			b.Withheld.Files = append(b.Withheld.Files, f.Name)
		}
	}
	b.Dirs = maps.Clone(b.Dirs)
	b.Dirs["."] = files
	return b
}

// dropShared removes the subjects that anything refers to but the arguments and the other subjects.
func dropShared(private map[addrs.Subject][]hcl.Expression, arguments []hcl.Expression, refs []addrs.Reference) {
	for before := -1; before != len(private); {
		before = len(private)
		inside := slices.Concat(append(slices.Collect(maps.Values(private)), arguments)...)
		for _, ref := range refs {
			holds := func(expr hcl.Expression) bool { return expr.Range().Overlaps(ref.Range) }
			if _, ok := private[ref.Subject]; ok && !slices.ContainsFunc(inside, holds) {
				delete(private, ref.Subject)
			}
		}
	}
}

// traversalsIn gives all that a file refers to, wherever that stands.
func traversalsIn(body hcl.Body) (all []hcl.Traversal) {
	attrs, _ := body.JustAttributes() // blocks follow below
	for _, attr := range attrs {
		all = append(all, attr.Expr.Variables()...)
	}
	switch body := body.(type) {
	case *hclsyntax.Body:
		for _, block := range body.Blocks {
			all = append(all, traversalsIn(block.Body)...)
		}
	default:
		// JSON may have a key twice, or be a list of objects, and is then read only as blocks.
		content, _, _ := body.PartialContent(fileSchema)
		for _, block := range content.Blocks {
			attrs, _ := block.Body.JustAttributes()
			for _, attr := range attrs {
				all = append(all, attr.Expr.Variables()...)
			}
		}
	}
	return all
}

var defaultSchema = schemaOf("default")

// defaultsIn gives the defaults of some variables, where null may take their place.
func defaultsIn(body hcl.Body, root *Module, names []string) (defaults []hcl.Expression) {
	content, _, _ := body.PartialContent(declarationSchema)
	for _, block := range content.Blocks {
		inner, _, _ := block.Body.PartialContent(defaultSchema)
		expr := expression(inner, "default")
		if name := block.Labels[0]; expr != nil && slices.Contains(names, name) && root.Variables[name].Nullable {
			defaults = append(defaults, expr)
		}
	}
	return defaults
}

// blank makes an expression null, in either syntax. One that is shorter than that word is no secret.
func blank(expr []byte) {
	const null = "null"
	if len(expr) < len(null) {
		return
	}
	lines := min(bytes.Count(expr, []byte("\n")), len(expr)-len(null))
	copy(expr, slices.Concat([]byte(null), bytes.Repeat([]byte(" "), len(expr)-len(null)-lines), bytes.Repeat([]byte("\n"), lines)))
}

// filesReadBy names the files that expressions read, as far as their source shows.
func filesReadBy(exprs []hcl.Expression) (names []string) {
	paths := cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal("."), "root": cty.StringVal(".")})
	scope := &hcl.EvalContext{Variables: map[string]cty.Value{"path": paths}}
	note := func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && len(call.Args) > 0 && fileFunction.MatchString(call.Name) {
			if name, whole := fixedStart(call.Args[0], scope); whole {
				names = append(names, name)
			}
		}
		return nil
	}
	for _, expr := range exprs {
		if native, ok := expr.(hclsyntax.Expression); ok {
			_ = hclsyntax.VisitAll(native, note) // the visitor gives no diagnostics
		}
	}
	slices.Sort(names)
	return names
}

// forget takes the declarations of what was withheld out of a tree. Its module may be shared with other trees.
func (w Withheld) forget(root *Config) {
	if w.IsZero() {
		return
	}
	own := *root.Module
	own.Variables = maps.Clone(own.Variables)
	own.Locals = maps.Clone(own.Locals)
	for _, name := range w.Variables {
		delete(own.Variables, name)
	}
	for _, name := range w.Locals {
		delete(own.Locals, name)
	}
	root.Module = &own
}

// Without gives the inputs less those for variables that were withheld.
func (in Inputs) Without(w Withheld) Inputs {
	if len(w.Variables) == 0 {
		return in
	}
	var rest Inputs
	withheld := func(name string) bool { return slices.Contains(w.Variables, name) }
	for _, input := range in {
		if input.Kind == FromFile {
			kept, _ := splitFile(input, withheld)
			rest = append(rest, kept)
		} else if !withheld(input.Name) {
			rest = append(rest, input)
		}
	}
	return rest
}
