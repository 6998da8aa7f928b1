package policy_test

import (
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/policy"
)

func findRule(body string) string { return "find \"f\" {\n types = [\"t\"]\n " + body + "\n}\n" }

func TestLocate(t *testing.T) {
	scope := self("name", "web", "none", cty.NullVal(cty.String), "later", cty.UnknownVal(cty.String), "secret", cty.StringVal("planted").Mark("any"))
	for _, c := range []struct{ id, identity, want string }{
		{id: `"${provider.org}.${self.name}"`, want: "o.web"},
		{id: "self.name", identity: `{"name":"web"}`, want: `{"name":"web"}`},
		{id: "null", identity: `{"name":"web"}`},
		{id: `"a.${self.none}"`},
		{id: `"a.${self.later}"`},
		{id: "self.missing"},
		{id: `"a.${self.secret}"`},
		{id: "try(upper(self.secret), self.name)"},
		{id: "coalesce(self.none, self.secret)"},
	} {
		same(t, parse(t, findRule("id = "+c.id)).Locate("t", c.identity, scope).String(), c.want)
	}
}

func TestOnlyNamedErrorsMeanAbsence(t *testing.T) {
	l := parse(t, findRule("id = self.name\n absent = [\"404\", \"(?i)no such\"]")).Locate("t", "", self("name", "web"))
	same(t, []bool{l.MeansAbsent("status 404"), l.MeansAbsent("No Such thing"), l.MeansAbsent("status 403")}, []bool{true, true, false})
	l = parse(t, findRule("id = self.name")).Locate("t", "", self("name", "web"))
	same(t, []bool{l.MeansAbsent("[ENF] entity not found"), l.MeansAbsent("host not found")}, []bool{true, false})
}

func TestMistakesInFindRules(t *testing.T) {
	for body, want := range map[string]string{
		"id = [self.name]":               "3 error: Invalid id",
		"":                               "1 error: Missing required argument",
		"id = \"a\"\n absent = [\".*\"]": "4 error: Invalid regular expression",
	} {
		_, diags := policy.Parse([]byte(findRule(body)))
		same(t, brief(diags), want)
	}
	uses := []engine.Use{{Type: "t", Self: cty.Object(map[string]cty.Type{"name": cty.String})}}
	same(t, brief(parse(t, findRule("id = self.nmae")).Check(uses)), "3 error: Unsupported attribute")
}

func TestTheProfilesFindRules(t *testing.T) {
	const profiles = "profiles = [\"vcd\", \"azurerm\", \"aws\", \"google\"]\n"
	p := parse(t, profiles)
	for _, c := range []struct {
		typ, id string
		scope   func() engine.Scope
	}{
		{"vcd_vapp_vm", "o.mine.web.a", self("org", cty.NullVal(cty.String), "vdc", "mine", "vapp_name", "web", "name", "a")},
		{"aws_dynamodb_table", "a@eu-west-1", self("name", "a", "region", "eu-west-1")},
		{"aws:dynamodb/table:Table", "a", self("name", "a")},
		{"aws_dynamodb_table", "", self("name", "a", "region", cty.UnknownVal(cty.String))},
		{"aws:iam/rolePolicyAttachment:RolePolicyAttachment", "r/arn", self("role", "r", "policyArn", "arn")},
		{"google_pubsub_topic", "projects/p/topics/a", self("name", "a", "project", "p")},
		{"azurerm_resource_group", "", self("name", "a")},
	} {
		same(t, p.Locate(c.typ, "", c.scope).ID, c.id)
	}
	own := parse(t, profiles+"find \"mine\" {\n types = [\"aws_iam_*\"]\n id = null\n}\n")
	same(t, own.Locate("aws_iam_role", "", self("name", "a")).IsZero(), true)
}
