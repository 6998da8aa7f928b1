package config

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// AnyFile stands in the result of MayRead for a name that the source does not show.
const AnyFile = "/"

var (
	fileFunction = regexp.MustCompile(`^(core::)?(template)?file\w*$`)
	// readingCall finds calls in texts that are not parsed here: JSON, and templates.
	readingCall = regexp.MustCompile(`\b(template)?file\w*\s*\(`)
)

// MayRead lists the files that the configuration's functions may read, going by
// the source alone. For a name that is computed it gives the folder that the name
// starts with. template reads a template, which may call such functions too.
func (b Bundle) MayRead(template func(name string) ([]byte, error)) []string {
	var names []string
	for dir, files := range b.Dirs {
		for _, f := range files {
			names = append(names, mayRead(dir, f, template)...)
		}
	}
	return names
}

func mayRead(dir string, f File, template func(string) ([]byte, error)) (names []string) {
	parsed, diags := hclsyntax.ParseConfig(f.Data, f.Name, hcl.InitialPos)
	if strings.HasSuffix(f.Name, ".json") || diags.HasErrors() {
		// The zeros are those of UTF-16.
		if readingCall.MatchString(strings.ReplaceAll(string(f.Data), "\x00", "")) {
			return []string{AnyFile}
		}
		return nil
	}
	paths := cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal(dir), "root": cty.StringVal(".")})
	scope := &hcl.EvalContext{Variables: map[string]cty.Value{"path": paths}}
	_ = hclsyntax.VisitAll(parsed.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics { // the visitor gives none
		call, ok := node.(*hclsyntax.FunctionCallExpr)
		switch {
		case !ok || len(call.Args) == 0:
		case strings.HasPrefix(call.Name, "provider::local::"):
			names = append(names, AnyFile)
		case fileFunction.MatchString(call.Name):
			names = append(names, readBy(call, scope, template)...)
		}
		return nil
	})
	return names
}

func readBy(call *hclsyntax.FunctionCallExpr, scope *hcl.EvalContext, template func(string) ([]byte, error)) []string {
	name, whole := fixedStart(call.Args[0], scope)
	if !whole {
		folder, _ := path.Split(name)
		return []string{cmp.Or(folder, AnyFile)}
	}
	switch strings.TrimPrefix(call.Name, "core::") {
	case "templatefile":
		if text, err := template(name); err == nil && readingCall.Match(text) {
			return []string{AnyFile}
		}
	case "fileset":
		if pattern, _ := fixedStart(call.Args[len(call.Args)-1], scope); strings.Contains(pattern, "..") {
			return []string{AnyFile}
		}
	}
	return []string{name}
}

// fixedStart gives the text that an expression starts with whatever the
// variables are, and whether that is all of it.
func fixedStart(expr hclsyntax.Expression, scope *hcl.EvalContext) (text string, whole bool) {
	parts := []hclsyntax.Expression{expr}
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok {
		parts = template.Parts
	}
	for _, part := range parts {
		value, diags := part.Value(scope)
		if diags.HasErrors() || value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
			return text, false
		}
		text += value.AsString()
	}
	return text, true
}
