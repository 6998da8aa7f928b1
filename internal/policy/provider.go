package policy

import (
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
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
