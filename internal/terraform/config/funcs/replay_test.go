package funcs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

const (
	recordFile = "testdata/expressions.txt"
	// documentedFile has what the docs of later versions say, in the same form.
	documentedFile = "testdata/documented.txt"
	answerPrefix   = "  => "
	failure        = "error"
)

// entry is an expression and its answer, with the comments before it.
type entry struct{ lead, expr, answer string }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readRecord(t *testing.T) []entry { return readEntries(t, recordFile) }

func allEntries(t *testing.T) []entry {
	return append(readRecord(t), readEntries(t, documentedFile)...)
}

func readEntries(t *testing.T, name string) []entry {
	data, err := os.ReadFile(name)
	must(t, err)
	var entries []entry
	lead := ""
	for line := range strings.Lines(string(data)) {
		if answer, ok := strings.CutPrefix(line, answerPrefix); ok {
			entries[len(entries)-1].answer = strings.TrimSpace(answer)
		} else if line == "\n" || line[0] == '#' {
			lead += line
		} else {
			entries, lead = append(entries, entry{lead: lead, expr: strings.TrimSpace(line)}), ""
		}
	}
	return entries
}

// folder makes the folder in which the record's expressions are evaluated.
func folder(t *testing.T) string {
	dir := t.TempDir()
	archive, err := txtar.ParseFile("testdata/files.txtar")
	must(t, err)
	archive.Files = append(archive.Files,
		txtar.File{Name: "binary", Data: []byte("a\xff\x00")}, txtar.File{Name: "bom.txt", Data: []byte("\ufeffa")})
	must(t, txtar.Write(archive, dir))
	must(t, os.Mkdir(filepath.Join(dir, "links"), 0o755))
	must(t, os.Symlink("../d/a.txt", filepath.Join(dir, "links", "file")))
	must(t, os.Symlink("../d/e", filepath.Join(dir, "links", "folder")))
	return dir
}

func contextIn(dir string, o funcs.Options) *hcl.EvalContext {
	o.Files, o.Dir, o.Home = userfiles.Disk{Dir: dir}, dir, "/home/user"
	return &hcl.EvalContext{
		Functions: funcs.Table(o),
		Variables: map[string]cty.Value{"local": cty.ObjectVal(map[string]cty.Value{
			"u":  cty.DynamicVal,
			"us": cty.UnknownVal(cty.String),
			"un": cty.UnknownVal(cty.Number),
			"ub": cty.UnknownVal(cty.Bool),
			"ul": cty.UnknownVal(cty.List(cty.String)).RefineNotNull(),
			"um": cty.UnknownVal(cty.Map(cty.String)).RefineNotNull(),
		})},
	}
}

func evaluate(t testing.TB, ctx *hcl.EvalContext, source string) (cty.Value, hcl.Diagnostics) {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(source), "test", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return expr.Value(ctx)
}

func TestAnswersAreOpenTofus(t *testing.T) {
	ctx := contextIn(folder(t), funcs.Options{})
	for _, e := range allEntries(t) {
		got := failure
		v, diags := evaluate(t, ctx, e.expr)
		if !diags.HasErrors() {
			got = console(v)
		}
		if got != e.answer {
			t.Errorf("%s\n     ours: %s %v\n OpenTofu: %s", e.expr, got, diags.Errs(), e.answer)
		}
	}
}

func TestRecordCoversEveryFunction(t *testing.T) {
	called := map[string]bool{"plantimestamp": true} // it has no value in a console
	for _, e := range allEntries(t) {
		expr, _ := hclsyntax.ParseExpression([]byte(e.expr), "test", hcl.InitialPos)
		_ = hclsyntax.VisitAll(expr, func(n hclsyntax.Node) hcl.Diagnostics {
			if call, ok := n.(*hclsyntax.FunctionCallExpr); ok && e.answer != failure {
				called[call.Name] = true
			}
			return nil
		})
	}
	for name := range funcs.Table(funcs.Options{}) {
		if !called[strings.TrimPrefix(name, "core::")] {
			t.Errorf("no expression in the record calls %s with success", name)
		}
	}
}

// console prints a value as `tofu console` does, on one line.
func console(v cty.Value) string {
	ty := v.Type()
	conversion := "to" + strings.Fields(ty.FriendlyName())[0]
	switch {
	case !v.IsKnown():
		return "(known after apply)"
	case v.HasMark(schema.Sensitive):
		return "(sensitive value)"
	case v.IsNull() && ty.IsCollectionType():
		return fmt.Sprintf("%s(null) /* of %s */", conversion, ty.ElementType().FriendlyName())
	case v.IsNull() && ty.IsPrimitiveType():
		return conversion + "(null)"
	case v.IsNull() && ty == cty.DynamicPseudoType:
		return "null"
	case v.IsNull():
		return "null /* " + ty.FriendlyName() + " */"
	case ty == cty.String:
		return strconv.Quote(v.AsString())
	case ty == cty.Number:
		return v.AsBigFloat().Text('f', -1)
	case ty == cty.Bool:
		return strconv.FormatBool(v.True())
	case ty.IsCollectionType():
		return conversion + "(" + elements(v) + ")"
	}
	return elements(v)
}

func elements(v cty.Value) string {
	keyed := v.Type().IsMapType() || v.Type().IsObjectType()
	text := ""
	for key, element := range v.Elements() {
		if keyed {
			text += " " + console(key) + " = " + console(element)
		} else {
			text += " " + console(element) + ","
		}
	}
	if text != "" {
		text += " "
	}
	if keyed {
		return "{" + text + "}"
	}
	return "[" + text + "]"
}
