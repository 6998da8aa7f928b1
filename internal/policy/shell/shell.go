// Package shell keeps a provider on a worker in the account that it would have
// in the user's shell.
//
// The CLI calls Describe. The run's owner calls Check, which refuses a provider
// that would miss something which the shell sets, and gives the worker a Grant.
package shell

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
)

// largestLogin bounds a file of credentials, which travels with every order that opens a seat.
const largestLogin = 4 << 20

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the policy admits no bad pattern
		return matched
	})
}

// Describe gathers what a fleet needs to know of an environment. wanted holds
// the policy's env patterns by provider.
func Describe(environ []string, disk userfiles.Disk, wanted map[string][]string) (engine.Shell, error) {
	values := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	described := engine.Shell{Set: slices.Sorted(maps.Keys(values)), Sent: map[string]engine.Variables{}}
	for _, login := range allLogins() {
		if _, err := disk.Stat(login); err == nil {
			described.Logins = append(described.Logins, login)
		}
	}
	for provider, patterns := range wanted {
		sent, err := pick(values, patterns, disk)
		if err != nil {
			return engine.Shell{}, err
		}
		described.Sent[provider] = sent
	}
	return described, nil
}

func pick(values map[string]string, patterns []string, disk userfiles.Disk) (engine.Variables, error) {
	sent := engine.Variables{Values: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		if !matches(patterns, name) {
			continue
		}
		// Google's variables take either a path or the JSON itself.
		if !matches(credentialFiles, name) || strings.HasPrefix(strings.TrimSpace(value), "{") {
			sent.Values[name] = value
			continue
		}
		for _, file := range filepath.SplitList(value) {
			content, err := userfiles.Read(disk.Path(file), largestLogin)
			// A missing file goes as an empty one, so that the worker's own is not taken instead.
			if err != nil && !os.IsNotExist(err) {
				return sent, fmt.Errorf("cannot send the file that %s names: %w", name, err)
			}
			sent.Files = append(sent.Files, engine.VariableFile{Variable: name, Content: content})
		}
	}
	return sent, nil
}

// Rule is what the policy says of a provider's surroundings.
type Rule struct {
	// Env holds the patterns of the variables to send.
	Env []string
	// OwnIdentity says that a pool is named, whose workers' settings are meant.
	OwnIdentity bool
}

// Grant is what a provider's processes get instead of the worker's own variables.
type Grant struct {
	// Replaces holds the patterns of the worker's variables that are taken away.
	Replaces  []string         `msgpack:"replaces"`
	Variables engine.Variables `msgpack:"variables"`
}

// GrantFor gives nil for a provider that keeps the worker's environment.
func GrantFor(p *engine.Provider, rule Rule, user engine.Shell) *Grant {
	if len(rule.Env) == 0 {
		return nil
	}
	grant := &Grant{Replaces: rule.Env, Variables: user.Sent[p.Name]}
	if !rule.OwnIdentity {
		// The worker's session token must not be paired with the user's key.
		grant.Replaces = slices.Concat(rule.Env, familyOf(p.Kind, p.Type).reads)
	}
	return grant
}

// Check refuses a provider that would not act on a worker as it would for the user.
func Check(p *engine.Provider, rule Rule, user engine.Shell) diag.List {
	if rule.OwnIdentity {
		return nil
	}
	f := familyOf(p.Kind, p.Type)
	var missed []string
	identified := false
	for _, name := range user.Set {
		identified = identified || matches(f.identity, name)
		if matches(f.reads, name) && !matches(harmless, name) && !matches(rule.Env, name) {
			missed = append(missed, name)
		}
	}
	if len(missed) > 0 {
		return refusal(p, f, "Your shell sets %s, which the provider reads.", strings.Join(missed, ", "))
	}
	for _, login := range f.logins {
		if !identified && slices.Contains(user.Logins, login) {
			return refusal(p, f, "In your shell the provider logs in with %s. For env to carry a login, set one of %s.", login, strings.Join(f.identity, ", "))
		}
	}
	return nil
}

func refusal(p *engine.Provider, f family, cause string, args ...any) diag.List {
	var quoted []string
	for _, pattern := range f.reads {
		quoted = append(quoted, strconv.Quote(pattern))
	}
	return diag.Errorf(fmt.Sprintf("Provider %q could act in another account on the fleet", p.Name), `%s
The fleet's workers have settings of their own. Say in flotilla.hcl whose are meant, with one of:

  provider %[2]q { env = [%[3]s] }    # send yours to this provider
  provider %[2]q { pool = "default" }    # use those of a pool's workers
  provider %[2]q { pool = "local" }    # run the provider on this machine`,
		fmt.Sprintf(cause, args...), p.Name, strings.Join(quoted, ", "))
}

// Apply returns a worker's environment with the grant. Files of credentials are
// written to folder, which must be private, and which the caller removes.
func (g *Grant) Apply(environ []string, folder string) ([]string, error) {
	environ = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, sent := g.Variables.Values[name]
		return sent || matches(g.Replaces, name) && !matches(harmless, name)
	})
	values := map[string]string{}
	maps.Copy(values, g.Variables.Values)
	for i, file := range g.Variables.Files {
		place := filepath.Join(folder, strconv.Itoa(i))
		if err := os.WriteFile(place, file.Content, 0o600); err != nil {
			return nil, fmt.Errorf("cannot write the file for %s: %w", file.Variable, err)
		}
		if earlier := values[file.Variable]; earlier != "" {
			place = earlier + string(filepath.ListSeparator) + place
		}
		values[file.Variable] = place
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		environ = append(environ, name+"="+values[name])
	}
	return environ, nil
}
