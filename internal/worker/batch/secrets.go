package batch

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// shortestHidden keeps a secret such as "1" from garbling every message.
const shortestHidden = 3

// credential matches the names of variables that hold one.
var credential = regexp.MustCompile(`(?i)password|secret|token|_key$`)

// hider takes a batch's secrets out of what its adapter says, which is shown and
// stored with the run. An adapter that fails often repeats its input, as JSON.
func hider(batch messages.BatchJob, env []string) *strings.Replacer {
	var secrets []string
	for _, item := range batch.Items {
		secrets = append(secrets, item.Secrets...)
	}
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); credential.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	// A secret that holds another must be found first.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	var pairs []string
	for _, secret := range slices.Compact(secrets) {
		if len(secret) >= shortestHidden {
			quoted, _ := json.Marshal(secret) // strings always encode
			pairs = append(pairs, string(quoted[1:len(quoted)-1]), "(sensitive value)", secret, "(sensitive value)")
		}
	}
	return strings.NewReplacer(pairs...)
}
