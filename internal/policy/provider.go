package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Seats says how many processes a provider configuration gets, where, and with
// what. An empty Pool leaves the choice to the caller.
type Seats struct {
	Processes int
	Pool      string
	// Env holds the patterns of the variables that are sent from the user's shell.
	Env []string
	// UncheckedPaths holds the patterns of arguments that are not held against the user's files.
	UncheckedPaths []string
}

// Checks reports whether an argument that looks like a path is to be held
// against the user's files.
func (s Seats) Checks(path string) bool {
	return !slices.ContainsFunc(s.UncheckedPaths, func(text string) bool { return pattern{text: text}.matches(path) })
}

type providerRule struct {
	Seats
	name string
	at   hcl.Range
}

// Provider returns the seats of the provider with a local name or Pulumi package.
func (p *Policy) Provider(name string) Seats {
	for _, r := range p.providers {
		if r.name == name {
			return r.Seats
		}
	}
	return Seats{Processes: 1}
}

// Env returns the env patterns of each provider that has some.
func (p *Policy) Env() map[string][]string {
	all := map[string][]string{}
	for _, r := range p.providers {
		if len(r.Env) > 0 {
			all[r.name] = r.Env
		}
	}
	return all
}

// variablePattern starts with a letter, so that no pattern takes in a whole shell.
var variablePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_*]*$`)

func readProvider(r *reader, block *hcl.Block, args hcl.Attributes) providerRule {
	rule := providerRule{name: label(block), at: block.DefRange}
	rule.Processes = r.count(args["processes"], 1, mostProcesses)
	rule.Pool = r.name(args["pool"])
	for _, item := range r.list(args["env"], "a variable's name or a pattern") {
		if !variablePattern.MatchString(item.text) {
			r.errorf(item.at, "Invalid env", `Give a variable's name, or a pattern that starts with a letter, such as "AWS_*". Values come from the shell.`)
		}
		rule.Env = append(rule.Env, item.text)
	}
	for _, item := range r.list(args["unchecked_paths"], "a path or a pattern") {
		rule.UncheckedPaths = append(rule.UncheckedPaths, item.text)
	}
	return rule
}

// checkProvider warns of a block that names no provider in use. If it seems meant
// for one, and chooses its account, going on would use another account.
func (p *Policy) checkProvider(r providerRule, uses []engine.Use) diag.List {
	meant := ""
	for _, use := range uses {
		switch {
		case use.Provider == nil:
		case use.Provider.Name == r.name:
			return nil
		case p.hasBlock(use.Provider.Name):
		case use.Provider.Type == r.name, misspells(r.name, use.Provider.Name):
			meant = use.Provider.Name
		}
	}
	if meant != "" && (r.Pool != "" || len(r.Env) > 0) {
		return diag.Errorf("Provider not in use",
			"No resource uses a provider called %q. Did you mean %q? Without a block of its own, it would run in the default pool's account.", r.name, meant).At(r.at)
	}
	return diag.Warningf("Provider not in use", "No resource uses a provider called %q, so this block has no effect.", r.name).At(r.at)
}

func (p *Policy) hasBlock(name string) bool {
	return slices.ContainsFunc(p.providers, func(r providerRule) bool { return r.name == name })
}

// misspells allows for case, one wrong letter, or letters out of order.
func misspells(typed, name string) bool {
	typed = strings.ToLower(typed)
	letters := func(text string) []byte { return slices.Sorted(slices.Values([]byte(text))) }
	return levenshtein.Distance(typed, name, nil) <= 1 || slices.Equal(letters(typed), letters(name))
}
