package access

import (
	"strings"
	"testing"
)

const example = `
admins = ["admin"]

team "network" {
  users  = ["net-ci", "net.oncall"]
  stacks = ["network-*", "s3://state/network/*"]
  may    = "apply"
  pools  = ["default", "prod"]
}

team "onlookers" {
  users  = ["net-ci", "app-ci"]
  stacks = ["*"]
  may    = "plan"
}

approval "prod" {
  stacks = ["*-prod"]
  by     = ["network"]
}

pool "prod" { logins = ["worker-prod"] }
`

func TestRules(t *testing.T) {
	// As Windows saves it.
	rules, err := Parse("access.hcl", []byte("\ufeff"+strings.ReplaceAll(example, "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	for claim, holds := range map[string]bool{
		"the highest level counts":        rules.Level("net-ci", "network-a") == Apply && rules.Level("net-ci", "app") == Plan,
		"a star takes slashes":            rules.Level("net-ci", "s3://state/network/a/b.tfstate") == Apply,
		"a stranger has nothing":          rules.Level("eve", "network-a") == None && !rules.MayUse("eve", "default", "", None),
		"a dot is spelled as in subjects": rules.Level("net_oncall", "network-a") == Apply,
		"an admin has everything":         rules.Level("admin", "x") == Apply && rules.MayUse("admin", "any", "x", Apply),
		"a pool goes with its stacks":     rules.MayUse("net-ci", "prod", "network-a", Apply) && !rules.MayUse("net-ci", "prod", "app", Plan),
		"the default pool is implied":     rules.MayUse("app-ci", "default", "app", Plan) && !rules.MayUse("app-ci", "default", "app", Apply),
		"workspaces are protected too":    len(rules.Approvals("a-prod:blue")) == 1 && len(rules.Approvals("a-prod-2", "b")) == 0,
		"only its teams approve":          rules.Approvals("a-prod")[0].Takes("net-ci") && !rules.Approvals("a-prod")[0].Takes("admin"),
		"a pool keeps to its logins":      rules.Serves("worker-prod", "prod") && !rules.Serves("worker", "prod") && rules.Serves("worker", "default"),
	} {
		if !holds {
			t.Errorf("not so: %s", claim)
		}
	}
}

func TestPatterns(t *testing.T) {
	for pair, want := range map[string]bool{
		"a a": true, "a ab": false, "a* a": true, "*a ba": true, "*a ab": false, "a*a a": false, "a*b*c a-b-b-c": true, "a*b*c a-c-b": false,
		"a?c abc": false, "[a] a": false, "s3 s3://x": false, "a a:blue": true, "a:blue a:green": false,
	} {
		pattern, name, _ := strings.Cut(pair, " ")
		if (Patterns{pattern}).MatchStack(name) != want {
			t.Errorf("%q against %q: want %v", pattern, name, want)
		}
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{example, "", "access.hcl:1"},
		{`may    = "apply"`, `may    = "write"`, "access.hcl:7"},
		{`may    = "apply"`, `may    = "none"`, "Invalid level"},
		{`may    = "apply"`, ``, "Missing level"},
		{`pools  =`, `pool  =`, "access.hcl:8"},
		{`approval "prod"`, `approvals "prod"`, "access.hcl:17"},
		{`["network"]`, `["networks"]`, "Unknown team"},
		{`["network"]`, `[]`, "Nobody can approve"},
		{`["network"]`, "[\"network\"]\nexpires = \"2 days\"", "Invalid time"},
		{`"*-prod"`, `"*-prod "`, "Invalid name"},
		{`["*-prod"]`, `null`, "protects nothing"},
		{`"onlookers"`, `"network"`, "Duplicate team"},
		{`"app-ci"`, `"app-*"`, "Invalid user"},
		{`["admin"]`, `[null]`, "access.hcl:2"},
	} {
		_, err := Parse("access.hcl", []byte(strings.Replace(example, c.from, c.to, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.to, err, c.want)
		}
	}
}
