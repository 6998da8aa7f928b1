package render_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

var box = &schema.Resource{Block: &schema.Block{Attributes: map[string]*schema.Attribute{
	"value":    {Type: cty.DynamicPseudoType},
	"password": {Type: cty.String, Sensitive: true},
}}}

func boxed(v cty.Value) schema.Value {
	return must(schema.Encode(cty.ObjectVal(map[string]cty.Value{"value": v, "password": cty.StringVal("planted")}), box.Block.ImpliedType()))
}

func updateOf(before, after cty.Value) *plan.Plan {
	return &plan.Plan{
		Schemas: map[string]*schema.Provider{shapes: {Resources: map[string]*schema.Resource{"box": box}}},
		Changes: []*plan.Change{{
			Address: must(addrs.ParseInstance("box.a")), Provider: shapes, Action: plan.Update,
			Before: boxed(before), After: boxed(after),
		}},
	}
}

func text(p *plan.Plan, o render.Options) string {
	var b strings.Builder
	return must(&b, render.Plan(&b, p, o)).String()
}

func anyValue(t *rapid.T, depth int, unknowns bool) cty.Value {
	words := rapid.SampledFrom([]string{"", "a", "b\nc", "\x1b[2J", "x\n\x1b]0;t\a\u202e", `{"k\u001b":["\u009b"]}`, "[]", "[1e99999999]"})
	kind := rapid.IntRange(0, 7).Draw(t, "kind")
	switch {
	case kind == 0:
		return cty.NullVal(cty.String)
	case kind == 1 && unknowns:
		return cty.DynamicVal
	case kind == 2:
		return cty.NumberFloatVal(float64(rapid.IntRange(0, 3).Draw(t, "n")) / 2)
	case kind == 3:
		secret := cty.StringVal("planted" + words.Draw(t, "s"))
		return rapid.SampledFrom([]cty.Value{secret, cty.ListVal([]cty.Value{secret})}).Draw(t, "secret").Mark(schema.Sensitive)
	case kind < 6 || depth == 0:
		return cty.StringVal(words.Draw(t, "s"))
	}
	var elements []cty.Value
	members := map[string]cty.Value{}
	for range rapid.IntRange(0, 4).Draw(t, "len") {
		elements = append(elements, anyValue(t, depth-1, unknowns))
		members[words.Draw(t, "key")] = elements[len(elements)-1]
	}
	if kind == 6 {
		return cty.TupleVal(elements)
	}
	return cty.ObjectVal(members)
}

func TestShowsNoSecretAndNoEscape(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := anyValue(t, 3, false), anyValue(t, 3, true)
		out := text(updateOf(before, after), render.Options{}) + render.Value(after)
		if strings.Contains(out, "planted") || strings.ContainsAny(out, "\x1b\a\u009b\u202e") {
			t.Fatalf("%q", out)
		}
	})
}

func TestListShowsBothSidesInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sides := [2][]string{}
		values := [2]cty.Value{}
		for i := range sides {
			var elements []cty.Value
			for _, n := range rapid.SliceOfN(rapid.Int64Range(0, 3), 1, 12).Draw(t, "list") {
				sides[i], elements = append(sides[i], fmt.Sprint(n)), append(elements, cty.NumberIntVal(n))
			}
			values[i] = cty.ListVal(elements)
		}
		p := updateOf(values[0], values[1])
		p.Changes[0].ImportID = "shows everything"
		var shown [2][]string
		for line := range strings.Lines(text(p, render.Options{})) {
			if element, ok := strings.CutSuffix(line, ",\n"); ok {
				for i, other := range []string{"+", "-"} {
					if !strings.Contains(element, other) {
						shown[i] = append(shown[i], element[len(element)-1:])
					}
				}
			}
		}
		if !slices.Equal(shown[0], sides[0]) || !slices.Equal(shown[1], sides[1]) {
			t.Fatalf("shown %v, want %v", shown, sides)
		}
	})
}

func TestHugeValuesAreShortened(t *testing.T) {
	lines := func(prefix string) string {
		var b strings.Builder
		for i := range 50_000 {
			fmt.Fprintln(&b, prefix, i)
		}
		return b.String()
	}
	long := strings.Repeat("é", 1<<20)
	for name, c := range map[string]struct{ before, after, want string }{
		"one line":       {long + "old" + long, long + "new" + long, "énewé"},
		"all lines":      {lines("a"), lines("b"), "(98000 more lines not shown"},
		"one line among": {lines("a") + "old\n" + lines("b"), lines("a") + "new\n" + lines("b"), "+ new\n"},
		"deep JSON":      {"", strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "(shortened from 10000 bytes)"},
		"only space":     {"a\nb", "a\nb\n", "  + \n"},
	} {
		out := text(updateOf(cty.StringVal(c.before), cty.StringVal(c.after)), render.Options{})
		if len(out) > 100_000 || !strings.Contains(out, c.want) {
			t.Errorf("%s: %d bytes, which should hold %q:\n%.600s", name, len(out), c.want, out)
		}
	}
}

func TestHeadingsAndOptions(t *testing.T) {
	p := updateOf(cty.True, cty.False)
	p.Changes[0].ImportID, p.Changes[0].Pending = "i", true
	p.Changes = append(p.Changes, &plan.Change{Address: p.Changes[0].Address, Provider: shapes, Deposed: "0123abcd", Action: plan.Delete, Before: boxed(cty.True)})
	out := text(p, render.Options{Style: true, ShowSensitive: true})
	for _, want := range []string{`password = "planted"`, "flotilla state resolve", "box.a (deposed object 0123abcd)", "left over from", "\x1b[33m~"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	p.Schemas = nil
	if err := render.Plan(io.Discard, p, render.Options{}); err == nil || !strings.Contains(err.Error(), "box.a") {
		t.Errorf("without a schema: %v", err)
	}
}

func TestObjectWithoutSchema(t *testing.T) {
	o := &tfstate.Object{
		Address: must(addrs.ParseInstance("box.a")), Tainted: true,
		Attributes: []byte(`{"id":"1","none":null,"login":{"password":"planted"}}`),
		Sensitive:  []schema.Path{{{Name: "login"}, {Name: "password"}}},
	}
	var b strings.Builder
	const want = "# box.a: (tainted)\nresource \"box\" \"a\" {\n    id    = \"1\"\n    login = (sensitive value)\n}\n"
	if err := render.Object(&b, o, nil, render.Options{}); err != nil || b.String() != want {
		t.Errorf("%v\n%s", err, &b)
	}
}

func BenchmarkPlanOf100000Changes(b *testing.B) {
	p := updateOf(cty.StringVal("a"), cty.ObjectVal(map[string]cty.Value{"k": cty.StringVal("v"), "id": cty.DynamicVal}))
	p.Changes = slices.Repeat(p.Changes, 100_000)
	for b.Loop() {
		if err := render.Plan(io.Discard, p, render.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
