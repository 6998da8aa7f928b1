// Package policy reads flotilla.hcl and answers what it says about a provider or
// a resource: how many seats, which permits and rates, which batch, when to retry, and how to find it.
package policy

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
)

// FileName is the policy's name, in the configuration's folder.
const FileName = "flotilla.hcl"

// Policy is a checked flotilla.hcl. Its methods may be called from any goroutine.
type Policy struct {
	// Stack is the stack's name on a fleet, or empty.
	Stack string
	// After lists the folders of the stacks that go before this one in an estate.
	After []Folder
	// Settle and Grace are the times of the construct block.
	Settle time.Duration
	Grace  time.Duration

	providers []providerRule
	limits    []*limitRule
	rates     []*rateRule
	batches   []*batchRule
	retries   []*retryRule
	finds     []*findRule

	// byType holds a *typeRules for each type that has been asked about.
	byType sync.Map
	// warned holds the warnings about keys that have been given.
	warned sync.Map
}

// Folder is a path from the policy's own folder, and the place where it is written.
type Folder struct {
	Path string
	At   hcl.Range
}

// rule is what limit, rate, batch, retry and find blocks have in common.
type rule struct {
	kind, name string
	at         hcl.Range
	types      []pattern
	// key is nil if the block has none.
	key hcl.Expression
	// builtIn marks a profile's rule, whose mistakes the user cannot mend.
	builtIn bool
}

type limitRule struct {
	rule
	max int
}

type batchRule struct {
	rule
	max       int
	command   []string
	commandAt hcl.Range
}

type retryRule struct {
	rule
	errors   []*regexp.Regexp
	attempts int
	lost     bool
}

// pattern is a resource type in which * stands for any text. No other character
// is special, since Pulumi's types hold slashes and colons.
type pattern struct {
	text string
	at   hcl.Range
}

func (p pattern) matches(typ string) bool {
	if typ == "" {
		return false
	}
	parts := strings.Split(p.text, "*")
	if len(parts) == 1 {
		return typ == p.text
	}
	rest, ok := strings.CutPrefix(typ, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

func (r *rule) covers(typ string) bool {
	return slices.ContainsFunc(r.types, func(p pattern) bool { return p.matches(typ) })
}

// typeRules are the rules that cover one type.
type typeRules struct {
	limits  []*limitRule
	rates   []*rateRule
	batches []*batchRule
	retries []*retryRule
	finds   []*findRule
}

func (p *Policy) rules(typ string) *typeRules {
	found, ok := p.byType.Load(typ)
	if !ok {
		found = &typeRules{covering(p.limits, typ), covering(p.rates, typ), covering(p.batches, typ), covering(p.retries, typ), covering(p.finds, typ)}
		p.byType.Store(typ, found)
	}
	return found.(*typeRules)
}

func covering[R interface{ covers(string) bool }](rules []R, typ string) []R {
	return slices.DeleteFunc(slices.Clone(rules), func(r R) bool { return !r.covers(typ) })
}
