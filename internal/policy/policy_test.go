package policy_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/policy"
)

const everything = `stack = "network-prod"
provider "vcd" {
  processes = 8
  pool      = "dc1"
}
limit "edge_gateway" {
  types = ["vcd_nsxt_*"]
  key   = self.edge_gateway_id
  max   = 5
}
batch "vapp" {
  types   = ["vcd_vapp_vm"]
  key     = self.vapp_name
  max     = 24
  command = ["vcd-vapp-batch", ""]
}
retry "busy" {
  types    = ["vcd_*"]
  errors   = ["(?i)entity .* is busy"]
  attempts = 9
}
retry "lost" {
  types = ["*:*/vpc:*"]
  lost  = true
}
construct {
  settle = "1s"
}
`

func parse(t *testing.T, src string) *policy.Policy {
	t.Helper()
	p, diags := policy.Parse([]byte(src))
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	return p
}

func object(pairs ...any) cty.Value {
	attrs := map[string]cty.Value{}
	for i := 0; i < len(pairs); i += 2 {
		v, ok := pairs[i+1].(cty.Value)
		if !ok {
			v = cty.StringVal(pairs[i+1].(string))
		}
		attrs[pairs[i].(string)] = v
	}
	return cty.ObjectVal(attrs)
}

func self(pairs ...any) func() engine.Scope {
	return func() engine.Scope {
		return engine.Scope{Self: object(pairs...), Provider: object("org", "o", "vdc", "v", "project", "p")}
	}
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// brief gives each diagnostic as line, severity and summary.
func brief(diags diag.List) string {
	var out []string
	for _, d := range diags {
		if d.File != policy.FileName {
			return "no place: " + d.String()
		}
		out = append(out, fmt.Sprint(d.Start.Line, map[bool]string{true: " warning: ", false: " error: "}[d.Warning], d.Summary))
	}
	return strings.Join(out, "; ")
}

func TestSettings(t *testing.T) {
	empty, p := parse(t, ""), parse(t, "\ufeff"+everything)
	same(t, []any{empty.Stack, empty.Settle, empty.Grace, empty.Provider("vcd")}, []any{"", 250 * time.Millisecond, 10 * time.Second, policy.Seats{Processes: 1}})
	same(t, []any{p.Stack, p.Settle, p.Grace, p.Provider("vcd")}, []any{"network-prod", time.Second, 10 * time.Second, policy.Seats{Processes: 8, Pool: "dc1"}})
	claims, _ := p.Limits("vcd_vapp", func() engine.Scope { panic("no rule needs it") })
	same(t, len(claims), 0)
}

func TestMistakes(t *testing.T) {
	for _, c := range [][3]string{
		{"max   = 5", "max = 0", "9 error: Invalid max"},
		{"max   = 5", "max = 1.5", "9 error: Invalid max"},
		{"max   = 5", `max = "many"`, "9 error: Invalid max"},
		{"max   = 5", "maximum = 5", "9 error: Unsupported argument"},
		{"max   = 5", "max = var.n", "9 error: Variables not allowed"},
		{"processes = 8", "processes = 1e30", "3 error: Invalid processes"},
		{`"dc1"`, `""`, "4 error: Invalid name"},
		{"self.edge_gateway_id", "each.key", "8 error: Unknown variable"},
		{"self.edge_gateway_id", `file("x")`, "8 error: Call to unknown function"},
		{"self.edge_gateway_id", "{ a = self.a }", "8 error: Invalid key"},
		{`["vcd_nsxt_*"]`, `"vcd_nsxt_*"`, "7 error: Invalid types"},
		{`["vcd_nsxt_*"]`, "[]", "7 error: Invalid types"},
		{`["vcd_nsxt_*"]`, "[null]", "7 error: Invalid types"},
		{`command = ["vcd-vapp-batch", ""]`, "", "11 error: Missing required argument"},
		{`["vcd-vapp-batch", ""]`, "[]", "15 error: Invalid command"},
		{"(?i)entity", "(entity", "19 error: Invalid regular expression"},
		{"lost  = true", "", "22 error: Retry rule without effect"},
		{`retry "lost"`, `retry "busy"`, "22 error: Duplicate retry block"},
		{`"1s"`, `"-1s"`, "27 error: Invalid settle"},
		{`stack = "network-prod"`, `profiles = ["../vcd"]`, "1 error: Unknown profile"},
		{"max   = 5", "max = = 5", "9 error: Invalid expression"},
	} {
		p, diags := policy.Parse([]byte(strings.Replace(everything, c[0], c[1], 1)))
		if got := brief(diags); got != c[2] || p != nil {
			t.Errorf("%s: got %q, want %q", c[1], got, c[2])
		}
	}
}

func TestKeys(t *testing.T) {
	scope := self("id", "gw-1", "n", cty.NumberIntVal(7), "none", cty.NullVal(cty.String), "later", cty.UnknownVal(cty.String),
		"secret", cty.StringVal("planted").Mark("any"), "tags", cty.MapVal(map[string]cty.Value{"a": cty.StringVal("x/y")}))
	for _, c := range []struct {
		expr, key, diags string
		sensitive        bool
	}{
		{expr: "self.id", key: "gw-1"},
		{expr: "self.none"},
		{expr: "[provider.org, self.none, self.n, self.tags.a]", key: `o//7/"x/y"`},
		{expr: `coalesce(self.none, "", upper(self.id))`, key: "GW-1"},
		{expr: `try(parent.id, "root")`, key: "root"},
		{expr: "[self.id, self.secret]", key: "gw-1/planted", sensitive: true},
		{expr: "coalesce(self.secret)", key: "planted", sensitive: true},
		{expr: "[self.id, self.later]", diags: "3 warning: Key not available"},
		{expr: "self.absent", diags: "3 warning: Key not available"},
		{expr: "parent.id", diags: "3 warning: Key not available"},
		{expr: "self.tags", diags: "3 error: Invalid key"},
		{expr: `regex("(${self.secret}", "x")`, diags: "3 error: Invalid function argument"},
	} {
		p := parse(t, "limit \"l\" {\n types = [\"t\"]\n key = "+c.expr+"\n}")
		claims, diags := p.Limits("t", scope)
		if brief(diags) != c.diags || strings.Contains(fmt.Sprint(diags), "planted") {
			t.Errorf("%s: %v", c.expr, diags)
		}
		if !diags.HasErrors() {
			same(t, claims, []policy.Claim{{Name: "l", Key: c.key, Sensitive: c.sensitive, Max: 1}})
			_, again := p.Limits("t", scope)
			same(t, brief(again), "")
		}
	}
}

func TestSeveralKeysOfOneLimit(t *testing.T) {
	p := parse(t, "limit \"vpc\" {\n types = [\"t\"]\n key = self.a\n max = 3\n}\nlimit \"vpc\" {\n types = [\"t\"]\n key = self.b\n max = 2\n}")
	claims, _ := p.Limits("t", self("a", "1", "b", "2"))
	same(t, claims, []policy.Claim{{Name: "vpc", Key: "1", Max: 3}, {Name: "vpc", Key: "2", Max: 2}})
	claims, _ = p.Limits("t", self("a", "1", "b", "1"))
	same(t, claims, []policy.Claim{{Name: "vpc", Key: "1", Max: 2}})
}

func TestBatch(t *testing.T) {
	p := parse(t, everything)
	b, _ := p.Batch("vcd_vapp_vm", self("vapp_name", "web"))
	same(t, b, &policy.Batch{Name: "vapp", Key: "web", Max: 24, Command: []string{"vcd-vapp-batch", ""}})
	for _, key := range []cty.Value{cty.NullVal(cty.String), cty.UnknownVal(cty.String)} {
		if b, diags := p.Batch("vcd_vapp_vm", self("vapp_name", key)); b != nil || diags.HasErrors() {
			t.Errorf("%#v: %v, %v", key, b, diags)
		}
	}
	_, at := p.BatchCommand("vcd_vapp_vm")
	same(t, []any{at.Start.Line, p.Batched("vcd_vapp_vm"), p.Batched("vcd_vapp_vm2")}, []any{15, true, false})
}

func TestRetry(t *testing.T) {
	p := parse(t, everything)
	r := p.Retry("vcd_vapp")
	var delays []string
	for attempt := 1; ; attempt++ {
		least, ok := r.Delay("The Entity gw is BUSY", attempt, 0)
		if !ok {
			break
		}
		most, _ := r.Delay("entity gw is busy", attempt, 1)
		delays = append(delays, fmt.Sprint(least, "-", most))
	}
	same(t, strings.Join(delays, " "), "250ms-500ms 500ms-1s 1s-2s 2s-4s 4s-8s 8s-16s 15s-30s 15s-30s")
	_, other := r.Delay("quota exceeded", 1, 0)
	same(t, []bool{other, r.Lost, p.Retry("aws:ec2/vpc:Vpc").Lost, p.Retry("aws:ec2/vpcEndpoint:X").Lost}, []bool{false, false, true, false})
}

func TestCheck(t *testing.T) {
	use := func(typ, attribute string) engine.Use {
		return engine.Use{Type: typ, Provider: &engine.Provider{Name: "vcd"}, Self: cty.Object(map[string]cty.Type{attribute: cty.String})}
	}
	ipSet, vm, vpc := use("vcd_nsxt_ip_set", "edge_gateway_id"), use("vcd_vapp_vm", "vapp_name"), engine.Use{Type: "aws:ec2/vpc:Vpc"}
	typo := use("vcd_vapp_vm", "vapp")
	for want, uses := range map[string][]engine.Use{
		"":                                {ipSet, vm, vpc},
		"13 error: Unsupported attribute": {ipSet, typo, typo, vpc},
		"8 warning: Key not available":    {ipSet, use("vcd_nsxt_edgegateway", "id"), vm, vpc},
		"2 warning: Provider not in use; 7 warning: Pattern matches nothing; 12 warning: Pattern matches nothing; 18 warning: Pattern matches nothing": {vpc},
	} {
		same(t, brief(parse(t, everything).Check(uses)), want)
	}
	two := parse(t, everything+"batch \"all\" {\n types = [\"*_vm\"]\n command = [\"x\"]\n}")
	same(t, brief(two.Check([]engine.Use{ipSet, vm, vpc})), "29 error: Two batch rules for one type")
}

func TestProfiles(t *testing.T) {
	p := parse(t, `profiles = ["vcd", "azurerm", "aws", "google"]`)
	same(t, brief(p.Check(nil)), "")
	for _, c := range []struct {
		typ, name, key string
		scope          func() engine.Scope
	}{
		{"vcd_nsxt_ip_set", "edge_gateway", "gw", self("edge_gateway_id", "gw")},
		{"vcd_nsxt_distributed_firewall", "vdc_group", "g", self("vdc_group_id", "g")},
		{"vcd_vapp_vm", "vapp", "o/mine/web", self("org", cty.NullVal(cty.String), "vdc", "mine", "vapp_name", "web")},
		{"azurerm_subnet", "virtual_network", "rg/net", self("resource_group_name", "RG", "virtual_network_name", "Net")},
		{"azure:network/route:Route", "route_table", "rg/t", self("resourceGroupName", "rg", "routeTableName", "t")},
		{"aws_security_group_rule", "security_group", "sg-1", self("security_group_id", "sg-1")},
		{"google_project_iam_member", "project_iam", "x", self("project", "projects/x")},
		{"google_sql_user", "sql_instance", "db", self("project", cty.UnknownVal(cty.String), "instance", "db")},
	} {
		claims, diags := p.Limits(c.typ, c.scope)
		same(t, []any{claims, brief(diags)}, []any{[]policy.Claim{{Name: c.name, Key: c.key, Max: 1}}, ""})
	}
	same(t, p.Provider("vcd").Processes, 1)

	claims, _ := parse(t, "profiles = [\"vcd\"]\n"+everything).Limits("vcd_nsxt_ip_set", self("edge_gateway_id", "gw"))
	same(t, claims, []policy.Claim{{Name: "edge_gateway", Key: "gw", Max: 5}})
}

func FuzzParse(f *testing.F) {
	f.Add(everything)
	f.Add(`profiles = ["vcd", "google"]`)
	f.Add("limit \"l\" {\n types = [\"*\"]\n key = [for k, v in self : try(split(\"/\", v)[0], null)]\n}")
	f.Fuzz(func(t *testing.T, src string) {
		p, diags := policy.Parse([]byte(src))
		if (p == nil) != diags.HasErrors() || strings.HasPrefix(brief(diags), "no place") {
			t.Fatalf("%v, with %v", p, diags)
		}
		if p == nil {
			return
		}
		scope := self("edge_gateway_id", cty.StringVal("g").Mark("m"), "vapp_name", cty.DynamicVal, "id", cty.NullVal(cty.String))
		for _, typ := range []string{"vcd_nsxt_ip_set", "vcd_vapp_vm"} {
			p.Check([]engine.Use{{Type: typ, Self: scope().Self.Type()}})
			p.Batch(typ, scope)
			p.Retry(typ).Delay("busy", 1, 0.5)
			claims, _ := p.Limits(typ, scope)
			for _, c := range claims {
				if c.Max < 1 {
					t.Fatalf("%+v", c)
				}
			}
		}
	})
}

func TestTheVCDExample(t *testing.T) {
	src, err := os.ReadFile("../../examples/vcd/flotilla.hcl")
	if err != nil {
		t.Fatal(err)
	}
	p, none := parse(t, string(src)), cty.NullVal(cty.String)
	vm := func(copyFrom cty.Value) func() engine.Scope {
		return self("vapp_name", "web", "vm_name_in_template", none, "copy_from_vm_id", copyFrom, "override_template_disk", cty.SetValEmpty(cty.EmptyObject))
	}
	plain, _ := p.Batch("vcd_vapp_vm", vm(none))
	copied, diags := p.Batch("vcd_vapp_vm", vm(cty.StringVal("urn")))
	same(t, []any{plain.Key, copied == nil, brief(diags)}, []any{"web", true, ""})
	same(t, brief(p.Check([]engine.Use{
		{Type: "vcd_vapp_vm", Self: vm(none)().Self.Type(), Provider: &engine.Provider{Name: "vcd"}}, {Type: "vcd_nsxt_ip_set"},
	})), "")
}
