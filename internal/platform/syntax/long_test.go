package syntax_test

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
)

// randomTemplate is now and then invalid.
func randomTemplate(random *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	sequence := func(opener, inside string) string { return opener + pick("", "~") + inside + pick("", " ~") + "}" }
	var text strings.Builder
	for range random.IntN(8) {
		switch n := random.IntN(100); {
		case n < 60 || depth > 2:
			text.WriteString(pick("\n   ", "\n    ", "\n\n   ", "\r\n\t  ", "\n \n   ", " ", "é", "word", "$${v}", "%%{", "$ ", "% ", `\n`, `"`, "#", "\n\u00a0  x"))
		case n < 80:
			text.WriteString(sequence("${", pick("v", " 1 +\n 2", `"${v}"`, "{a = v}.a", "<<F\n ${v}\nF\n", "later")))
		case n < 90:
			text.WriteString(sequence("%{", pick("if true", "\nif v == 1")) + randomTemplate(random, depth+1))
			text.WriteString(pick("", sequence("%{", "else")+randomTemplate(random, depth+1)) + sequence("%{", "endif /* so */"))
		case n < 98:
			text.WriteString(sequence("%{", pick("for v in [1, 2]", "for k, v in {a = 3}")) + randomTemplate(random, depth+1) + sequence("%{", "endfor"))
		default:
			text.WriteString(pick("%{else}", "%{endif}", "%{if true}", "%{if true}%{endif x}", "%{what}", "%{}", "${", "${}", "\n", "\r"))
		}
	}
	return text.String()
}

func TestLongTemplatesMeanWhatHCLTakesThemFor(t *testing.T) {
	context := &hcl.EvalContext{Variables: map[string]cty.Value{"v": cty.StringVal(" v "), "later": cty.StringVal("secret").Mark("mark")}}
	padding := strings.Repeat("   ${1}\n", 220)
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		inside := "   " + randomTemplate(random, 0) + "\n" + padding + "   " + randomTemplate(random, 0) + "\n"
		for _, text := range []string{inside, "[<<E\n" + inside + "E\n, v]", "[<<-E\n" + inside + "  E\n, v]"} {
			got, diags := syntax.ParseExpression("a", []byte(text), hcl.InitialPos)
			want, problems := hclsyntax.ParseExpression([]byte(text), "a", hcl.InitialPos)
			if text == inside {
				got, diags = syntax.ParseTemplate("a", []byte(text))
				want, problems = hclsyntax.ParseTemplate([]byte(text), "a", hcl.InitialPos)
			}
			shown := strings.Replace(text, padding, "...", 1)
			if diags.HasErrors() != problems.HasErrors() {
				t.Fatalf("seed %d: %q: got %v, want %v", seed, shown, diags, problems)
			}
			if diags.HasErrors() {
				continue
			}
			gotValue, _ := got.Value(context)
			wantValue, _ := want.Value(context)
			if !gotValue.RawEquals(wantValue) {
				t.Fatalf("seed %d: %q: got %#v, want %#v", seed, shown, gotValue, wantValue)
			}
			for i, reference := range want.Variables() {
				if at := got.Variables()[i].SourceRange(); at != reference.SourceRange() {
					t.Fatalf("seed %d: %q: a reference is at %v, not %v", seed, shown, at, reference.SourceRange())
				}
			}
		}
	}
}

func TestAHeredocIsParsedInLinearSpace(t *testing.T) {
	allocated := func(lines int) float64 {
		text := "a = <<-E\n  %{ if true }\n" + strings.Repeat("  a line of some length\n", lines) + "  %{ endif }\nE\n"
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		file, diags := syntax.ParseHCL("a.tf", []byte(text))
		runtime.ReadMemStats(&after)
		if diags != nil || string(file.Bytes) != text || valueOfA(t, file) != "\n"+strings.Repeat("a line of some length\n", lines)+"\n" {
			t.Fatalf("%d lines: %v", lines, diags)
		}
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if growth := allocated(110_000) / allocated(11_000); growth > 14 {
		t.Errorf("10 times the lines take %.1f times the bytes", growth)
	}
}
