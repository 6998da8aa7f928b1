package addrs_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

func instance(t *testing.T, s string) addrs.Instance {
	t.Helper()
	i, err := addrs.ParseInstance(s)
	if err != nil {
		t.Fatal(err)
	}
	return i
}

// Whatever a key holds, its spelling must lead back to it, by the quick parser or by HCL's.
func TestKeysSurviveSpelling(t *testing.T) {
	pieces := []string{"a", ".", "[", "]", `"`, `\`, "$", "%", "{", "${", "\n", "\t", "\x00", "é", "\u00a0", "😀", "\U000e0001", " ", "module."}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := ""
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		key := addrs.StringKey(text)
		parent := addrs.RootInstance.Child("a", key)
		want := addrs.Instance{Module: parent.Child("b", addrs.IntKey(3)), Resource: addrs.Resource{Mode: addrs.Data, Type: "t", Name: "n"}, Key: key}
		if got := instance(t, want.String()); got != want {
			t.Fatalf("%q: got %#v", text, got)
		}
		steps := []addrs.Step{{Name: "a", Key: key}, {Name: "b", Key: addrs.IntKey(3)}}
		if m := want.Module; !slices.Equal(m.Steps(), steps) || m.Parent() != parent || m.Module() != "module.a.module.b" {
			t.Fatalf("%s: steps %v, parent %s", m, m.Steps(), m.Parent())
		}
	}
}

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]string{
		`a.b`: `a.b`, `module.m`: `module.m`, ` a.b[ 01 ]`: `a.b[1]`, `module.m["\u0061"].data.a.b`: `module.m["a"].data.a.b`, `é.b`: `é.b`,
		``: ``, `a`: ``, `a.b.c`: ``, `data.a`: ``, `module`: ``, `module.m.`: ``, `a.b[-1]`: ``, `a.b[1.5]`: ``, `a.b[x]`: ``,
		`a.b[0][1]`: ``, `module.m[0][1]`: ``, `a.b["x]`: ``, `1a.b`: ``, `a.b[*]`: ``,
	} {
		got, err := addrs.ParseTarget(text)
		if got.String() != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestTargetContains(t *testing.T) {
	i := instance(t, `module.a[0].module.bb["x"].t.n[1]`)
	for text, want := range map[string]bool{
		`module.a`: true, `module.a[0]`: true, `module.a[0].module.bb`: true, `module.a[0].module.bb["x"].t.n`: true, i.String(): true,
		`module.a[1]`: false, `module.a[0].module.b`: false, `module.a.module.bb`: false, `module.a[0].module.bb["x"].t.n[0]`: false, `t.n`: false,
	} {
		target, _ := addrs.ParseTarget(text)
		if target.Contains(i) != want || want && !target.ContainsConfig(i.Config()) {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestOrder(t *testing.T) {
	sorted := []string{`data.z.z`, `a.a`, `a.a[2]`, `a.a[10]`, `a.a["1"]`, `a.b`, `module.m[2].a.a`, `module.m[10].a.a`, `module.z.a.a`, `module.a.module.a.a.a`}
	for n := range sorted[1:] {
		if a, b := instance(t, sorted[n]), instance(t, sorted[n+1]); a.Compare(b) >= 0 || b.Compare(a) <= 0 {
			t.Errorf("%s does not come before %s", a, b)
		}
	}
}

func TestProviders(t *testing.T) {
	for text, want := range map[string]string{
		`provider["aws"]`:                        `provider["registry.opentofu.org/hashicorp/aws"]`,
		`provider["terraform"]`:                  `provider["terraform.io/builtin/terraform"]`,
		`module.m.provider["Example.com/A/B"].x`: `module.m.provider["example.com/a/b"].x`,
		`module.m.provider.aws.x`:                `module.m.provider["registry.opentofu.org/-/aws"].x`,
		`provider.terraform`:                     `provider["terraform.io/builtin/terraform"]`,
		`provider["example.com/-/aws"]`:          ``,
		`provider["a/b/c/d"]`:                    ``,
		`provider["a/terraform-provider-b"]`:     ``,
		`provider["a/b"].x["k"]`:                 `provider["registry.opentofu.org/a/b"].x["k"]`,
		`provider["a/b"]["k"]`:                   ``,
		`module.m[0].provider["a/b"]`:            ``,
	} {
		if got, err := addrs.ParseProviderConfig(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestReferences(t *testing.T) {
	for text, want := range map[string]struct {
		subject   string
		remaining int
	}{
		`var.a.b`: {"var.a", 1}, `self.id`: {"self", 1}, `tofu.workspace`: {"terraform.workspace", 0},
		`a.b[0].c`: {"a.b[0]", 1}, `resource.var.b`: {"var.b", 0}, `data.a.b["k"]`: {`data.a.b["k"]`, 0},
		`module.m`: {"module.m", 0}, `module.m[0].out.x`: {"module.m[0].out", 1},
		`var`: {}, `var["a"]`: {}, `a`: {}, `a[0]`: {}, `data.a`: {}, `resource`: {}, `ephemeral.a`: {}, `lazy.a`: {},
	} {
		traversal, _ := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
		ref, diags := addrs.ParseReference(traversal)
		if diags.HasErrors() != (want.subject == "") || diags == nil && (ref.String() != want.subject || len(ref.Remaining) != want.remaining) {
			t.Errorf("%s: got %s and %d more, %v", text, ref, len(ref.Remaining), diags)
		}
	}
}
