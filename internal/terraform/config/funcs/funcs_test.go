package funcs_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/crypto/bcrypt"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
)

func TestValuesOfOptions(t *testing.T) {
	at := time.Date(2030, 1, 2, 4, 0, 0, 5, time.FixedZone("", 3600))
	dir := t.TempDir()
	ctx := contextIn(dir, funcs.Options{PureOnly: true, PlanTime: at})
	ctx.Variables["brief"] = cty.StringVal("x").Mark(funcs.Ephemeral)
	for expr, want := range map[string]string{
		`timestamp()`:                         "(known after apply)",
		`core::uuid()`:                        "(known after apply)",
		`bcrypt("a")`:                         "(known after apply)",
		`templatestring("$${uuid()}", {})`:    "(known after apply)",
		`plantimestamp()`:                     `"2030-01-02T03:00:00Z"`,
		`pathexpand("~/a")`:                   `"/home/user/a"`,
		`abspath("a")`:                        fmt.Sprintf("%q", dir+"/a"),
		`ephemeralasnull({a = brief, b = 1})`: `{ "a" = tostring(null) "b" = 1 }`,

		// Odd as they are, these are the answers of OpenTofu 1.11.
		`can(cidrsubnets("0.0.0.0/0", 1, 1))`: "false",
		`cidrhost("::ffff:10.0.0.0/120", 1)`:  `"0:1::ffff:a00:0"`,
	} {
		if v, diags := evaluate(t, ctx, expr); diags.HasErrors() || console(v) != want {
			t.Errorf("%s = %s %v, want %s", expr, console(v), diags, want)
		}
	}
}

func TestBcryptVerifies(t *testing.T) {
	v, _ := evaluate(t, contextIn(t.TempDir(), funcs.Options{}), `bcrypt("secret", 4)`)
	must(t, bcrypt.CompareHashAndPassword([]byte(v.AsString()), []byte("secret")))
}

func TestErrorsHideSecrets(t *testing.T) {
	ctx := contextIn(t.TempDir(), funcs.Options{})
	for _, call := range []string{
		`file(%s)`, `tonumber(%s)`, `parseint(%s, 10)`, `cidrhost(%s, 1)`, `lookup({}, %s)`, `timecmp(%s, "")`,
		`timeadd(%s, "1s")`, `templatefile(%s, {})`, `transpose({(%s) = null})`, `regex("${%s}(", "")`, `fileset(".", "[${%s}")`,
	} {
		expr := fmt.Sprintf(call, `sensitive("hunter2")`)
		if _, diags := evaluate(t, ctx, expr); !diags.HasErrors() || strings.Contains(diags.Error(), "hunter2") {
			t.Errorf("%s: %v", expr, diags)
		}
	}
}

// gzipBomb is many members, which is quicker to make than one large one.
func gzipBomb(t *testing.T) string {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, err := w.Write(make([]byte, 1<<20))
	must(t, err)
	must(t, w.Close())
	return base64.StdEncoding.EncodeToString(bytes.Repeat(member.Bytes(), 10_000))
}

func TestLimits(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	ctx := contextIn(folder(t), funcs.Options{})
	for name, text := range map[string]string{
		"brackets": strings.Repeat("[", 1_000_000),
		"dashes":   strings.Repeat("- ", 5000) + "a",
		"wide":     strings.Repeat("a", 20_000),
		"laughs":   laughs,
		"bomb":     gzipBomb(t),
		"twice":    `${templatestring(t, {t = t})}${try(templatestring(t, {t = t}), "")}`,
		"tree":     `%{ for i in slice([1, 2], 0, min(n, 2)) }${templatestring(t, {t = t, n = n - 1})}%{ endfor }`,
	} {
		ctx.Variables[name] = cty.StringVal(text)
	}
	for expr, want := range map[string]string{
		`format("%9999999999s", "a")`:                       "longer than the limit",
		`format("%.9999999999f", 1)`:                        "longer than the limit",
		`formatlist("%999999s", range(1000))`:               "longer than the limit",
		`indent(1e10, "a")`:                                 "longer than the limit",
		`replace(wide, "a", wide)`:                          "longer than the limit",
		`replace(wide, "/a/", wide)`:                        "longer than the limit",
		`join(wide, split("", wide))`:                       "longer than the limit",
		`base64gunzip(bomb)`:                                "longer than the limit",
		`setproduct(range(1000), range(1000), range(1000))`: "more than the limit",
		`yamldecode(laughs)`:                                "more than the limit",
		`yamldecode(brackets)`:                              "too deep",
		`yamldecode(dashes)`:                                "too deep",
		`jsondecode(brackets)`:                              "too deep",
		`templatestring("$${${brackets}", {})`:              "too deep",
		`templatefile("t/endless.tftpl", {})`:               "maximum recursion depth 1024",
		`templatestring(twice, {t = twice})`:                "maximum recursion depth 1024",
		`templatestring(tree, {t = tree, n = 99})`:          "templates",
		`bcrypt("a", 31)`:                                   "above the limit",
		`file("/dev/zero")`:                                 "larger than the limit",
	} {
		t.Run(expr, func(t *testing.T) {
			if _, diags := evaluate(t, ctx, expr); !strings.Contains(diags.Error(), want) || len(diags.Error()) > 500 {
				t.Errorf("%.500v, want %q", diags, want)
			}
		})
	}
}

func BenchmarkCall(b *testing.B) {
	lookup := funcs.Table(funcs.Options{})["lookup"]
	args := []cty.Value{cty.MapVal(map[string]cty.Value{"a": cty.True}), cty.StringVal("a")}
	for b.Loop() {
		_, err := lookup.Call(args)
		must(b, err)
	}
}
