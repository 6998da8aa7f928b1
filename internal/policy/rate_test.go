package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/policy"
)

func TestBlocksOfOneNameAreOneRate(t *testing.T) {
	p := parse(t, `
rate "dns" {
  types      = ["aws_route53_*"]
  key        = provider.profile
  per_second = 2
}
rate "dns" {
  types      = ["aws_route53_zone"]
  key        = provider.profile
  per_second = 0.5
}
rate "all" {
  types      = ["aws_*"]
  per_second = 50
}`)
	scope := func() engine.Scope {
		return engine.Scope{Provider: object("profile", cty.StringVal("prod").Mark("secret"))}
	}
	rates, diags := p.Rates("aws_route53_zone", scope)
	want := []policy.Rate{{Name: "dns", Key: "prod", Sensitive: true, PerSecond: 0.5}, {Name: "all", PerSecond: 50}}
	if len(diags) > 0 || !slices.Equal(rates, want) {
		t.Errorf("got %+v, %v", rates, diags)
	}
	if diags := p.Check([]engine.Use{{Type: "aws_route53_zone", ReadOnly: true}}); len(diags) > 0 {
		t.Errorf("a data source does not count as a use: %v", diags)
	}
}

func TestARateNeedsAPositiveNumber(t *testing.T) {
	for _, argument := range []string{"", "per_second = 0", "per_second = -1", `per_second = "fast"`, "per_second = null", "per_second = 1e9"} {
		_, diags := policy.Parse([]byte("rate \"r\" {\ntypes = [\"*\"]\n" + argument + "\n}\n"))
		if !diags.HasErrors() || !strings.Contains(diags[0].String(), "per_second") {
			t.Errorf("%q: %v", argument, diags)
		}
	}
}
