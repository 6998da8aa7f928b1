package schema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// Secrets lists the strings in a value that are marked, or that the schema makes
// sensitive or write-only.
func (b *Block) Secrets(marked cty.Value) (secrets []string) {
	v, paths := Unmark(marked)
	for _, path := range b.SensitivePaths(v, paths, b.WriteOnlyPaths(v)) {
		part, _ := path.Get(v)
		secrets = append(secrets, Strings(part)...)
	}
	return secrets
}

// Strings lists the known strings anywhere in an unmarked value.
func Strings(v cty.Value) (texts []string) {
	for _, leaf := range cty.DeepValues(v) {
		if leaf.Type() == cty.String && leaf.IsKnown() && !leaf.IsNull() {
			texts = append(texts, leaf.AsString())
		}
	}
	return texts
}

// shortestRedacted keeps a secret such as "a" or "on" from being cut out of every word.
const shortestRedacted = 4

// Redact takes secrets out of diagnostics. Those are stored with their run, and a
// provider or a function may quote what it was given.
func Redact(diags diag.List, secrets []string) diag.List {
	if len(diags) == 0 || len(secrets) == 0 {
		return diags
	}
	// One secret may begin with another.
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(secrets), longestFirst) {
		if len(secret) >= shortestRedacted {
			quoted := strconv.Quote(secret)
			pairs = append(pairs, quoted[1:len(quoted)-1], "(sensitive value)", secret, "(sensitive value)")
		}
	}
	replacer := strings.NewReplacer(pairs...)
	redacted := slices.Clone(diags)
	for i, d := range diags {
		redacted[i].Summary = replacer.Replace(d.Summary)
		redacted[i].Detail = replacer.Replace(d.Detail)
	}
	return redacted
}
