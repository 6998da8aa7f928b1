package policy

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// A rate is at least one call in about a quarter of an hour.
const (
	slowestRate = 0.001
	fastestRate = 10_000
)

type rateRule struct {
	rule
	perSecond float64
}

func readRate(r *reader, block *hcl.Block, args hcl.Attributes) *rateRule {
	out := &rateRule{rule: readRule(r, block, args)}
	value, ok := r.constant(args["per_second"], cty.Number, "a number")
	if !ok {
		return out
	}
	out.perSecond, _ = value.AsBigFloat().Float64()
	if out.perSecond < slowestRate || out.perSecond > fastestRate {
		r.invalid(args["per_second"], "a number, at least %v and at most %v", slowestRate, fastestRate)
	}
	return out
}

// Rate is one that a call is under. Key is as in Claim.
type Rate struct {
	Name      string
	Key       string
	Sensitive bool
	PerSecond float64
}

// Rates returns those of a read or change of one resource, as Limits returns its permits.
func (p *Policy) Rates(typ string, scope func() engine.Scope) ([]Rate, diag.List) {
	rules := p.rules(typ).rates
	if len(rules) == 0 {
		return nil, nil
	}
	var rates []Rate
	var diags diag.List
	values := lazyContext(scope)
	for _, r := range rules {
		k, d := p.evaluate(&r.rule, typ, values, "Such resources share one key.")
		diags = append(diags, d...)
		same := slices.IndexFunc(rates, func(have Rate) bool { return have.Name == r.name && have.Key == k.text })
		if same < 0 {
			rates = append(rates, Rate{Name: r.name, Key: k.text, Sensitive: k.sensitive, PerSecond: r.perSecond})
			continue
		}
		rates[same].PerSecond = min(rates[same].PerSecond, r.perSecond)
		rates[same].Sensitive = rates[same].Sensitive || k.sensitive
	}
	return rates, diags
}
