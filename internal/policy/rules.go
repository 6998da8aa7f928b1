package policy

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Claim is a permit that a change needs. Key is clear text, and empty for the
// limit's shared key; if it is Sensitive it must not be shown or stored.
type Claim struct {
	Name      string
	Key       string
	Sensitive bool
	Max       int
}

// Limits returns the permits for a change of one resource, each name and key
// once. It calls scope only if a rule needs it. A warning is given only once.
func (p *Policy) Limits(typ string, scope func() engine.Scope) ([]Claim, diag.List) {
	var claims []Claim
	var diags diag.List
	values := lazyContext(scope)
	for _, r := range p.rules(typ).limits {
		k, d := p.evaluate(&r.rule, typ, values, "Such resources share one key.")
		diags = append(diags, d...)
		same := slices.IndexFunc(claims, func(c Claim) bool { return c.Name == r.name && c.Key == k.text })
		if same < 0 {
			claims = append(claims, Claim{Name: r.name, Key: k.text, Sensitive: k.sensitive, Max: r.max})
			continue
		}
		c := &claims[same]
		c.Max, c.Sensitive = min(c.Max, r.max), c.Sensitive || k.sensitive
	}
	if diags.HasErrors() {
		return nil, diags
	}
	return claims, diags
}

// Batch says with which others a create may go out. Key is as in Claim.
type Batch struct {
	Name      string
	Key       string
	Sensitive bool
	Max       int
	Command   []string
}

// Batched reports whether a batch rule covers a type.
func (p *Policy) Batched(typ string) bool { return len(p.rules(typ).batches) > 0 }

// Batch returns the batch for one create, or nil if it is to be made alone.
func (p *Policy) Batch(typ string, scope func() engine.Scope) (*Batch, diag.List) {
	if !p.Batched(typ) {
		return nil, nil
	}
	r := p.rules(typ).batches[0]
	k, diags := p.evaluate(&r.rule, typ, lazyContext(scope), "Such resources are not batched.")
	if k.null {
		return nil, diags
	}
	return &Batch{Name: r.name, Key: k.text, Sensitive: k.sensitive, Max: r.max, Command: r.command}, diags
}

// BatchCommand returns the adapter for a type and where the policy names it, or
// nil if the type is not batched.
func (p *Policy) BatchCommand(typ string) (command []string, at hcl.Range) {
	if !p.Batched(typ) {
		return nil, hcl.Range{}
	}
	r := p.rules(typ).batches[0]
	return r.command, r.commandAt
}

// The back-off doubles from firstDelay up to longestDelay.
const (
	firstDelay   = 500 * time.Millisecond
	longestDelay = 30 * time.Second
)

// Retry is what the retry rules say about one type. The zero value retries nothing.
type Retry struct {
	// Lost says that a create of unknown outcome is safe to repeat.
	Lost bool

	rules []*retryRule
}

// Retry returns the retry rules for a type.
func (p *Policy) Retry(typ string) Retry {
	rules := p.rules(typ).retries
	return Retry{Lost: slices.ContainsFunc(rules, func(r *retryRule) bool { return r.lost }), rules: rules}
}

// Delay says how long to wait after the failure of an attempt, counted from 1,
// or false if there is to be no other. random, in [0, 1), spreads the delay over
// its upper half, so that calls which collided do not collide again.
func (r Retry) Delay(errorText string, attempt int, random float64) (time.Duration, bool) {
	for _, rule := range r.rules {
		for _, re := range rule.errors {
			if attempt < rule.attempts && re.MatchString(errorText) {
				delay := min(firstDelay<<min(max(attempt-1, 0), 16), longestDelay)
				return delay/2 + time.Duration(random*float64(delay/2)), true
			}
		}
	}
	return 0, false
}
