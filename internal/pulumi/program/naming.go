package program

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

const namingKey = "pulumi:autonaming"

// naming is the stack's pulumi:autonaming: a rule for all, for each package and for each type.
type naming struct {
	namingRule
	Providers map[string]struct {
		namingRule
		Resources map[string]namingRule
	}

	project *task.Project
}

type namingRule struct {
	Mode    string
	Pattern string
	Enforce *bool
}

func (r namingRule) given() bool { return r.Mode != "" || r.Pattern != "" }

// parseNaming returns nil if the stack has no such setting.
func parseNaming(project *task.Project) (*naming, error) {
	text, set := project.Config[namingKey]
	if !set {
		return nil, nil
	}
	n := &naming{project: project}
	decoder := json.NewDecoder(bytes.NewBufferString(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(n); err != nil {
		return nil, fmt.Errorf("it must be a map with mode, pattern, enforce or providers: %w", err)
	}
	errs := []error{n.check(n.namingRule, "at its top")}
	for pkg, provider := range n.Providers {
		errs = append(errs, n.check(provider.namingRule, "for "+pkg))
		for typ, rule := range provider.Resources {
			errs = append(errs, n.check(rule, "for "+typ))
			if !rule.given() {
				errs = append(errs, fmt.Errorf("for %s, it has neither a mode nor a pattern", typ))
			}
		}
	}
	return n, errors.Join(errs...)
}

func (n *naming) check(r namingRule, where string) error {
	var err error
	switch {
	case r.Mode != "" && (r.Pattern != "" || r.Enforce != nil):
		err = errors.New("it has a mode, and so cannot have a pattern or enforce")
	case r.Enforce != nil && r.Pattern == "":
		err = errors.New("it has enforce, but no pattern")
	case r.Mode != "" && r.Mode != "default" && r.Mode != "verbatim" && r.Mode != "disabled":
		err = fmt.Errorf("its mode is %q, and not default, verbatim or disabled", r.Mode)
	default:
		_, _, err = n.expand(r.Pattern, "", make([]byte, 32))
	}
	if err != nil {
		return fmt.Errorf("%s, %w", where, err)
	}
	return nil
}

// named is what the setting means for one resource.
type named struct {
	// naming is nil if the provider is left to itself.
	naming *task.Naming
	// fixed says that a replacement would get the same name, so that the old object must go first.
	fixed bool
	// insists says that the user should hear of a provider that cannot do it.
	insists bool
}

// of works on nil too. seed is the source of the random parts.
func (n *naming) of(u string, seed []byte) named {
	if n == nil {
		return named{}
	}
	pkg, _, _ := strings.Cut(urn.Type(u), ":")
	provider, specific := n.Providers[pkg]
	rule := n.namingRule
	for _, closer := range []namingRule{provider.namingRule, provider.Resources[urn.Type(u)]} {
		if closer.given() {
			rule = closer
		}
	}
	switch {
	case rule.Mode == "verbatim":
		return named{&task.Naming{Mode: "ENFORCE", Name: urn.Name(u)}, true, specific}
	case rule.Mode == "disabled":
		return named{&task.Naming{Mode: "DISABLE"}, true, specific}
	case rule.Pattern == "":
		return named{}
	}
	// The pattern has been checked.
	name, random, _ := n.expand(rule.Pattern, urn.Name(u), seed)
	if *cmp.Or(rule.Enforce, new(false)) {
		return named{&task.Naming{Mode: "ENFORCE", Name: name}, !random, true}
	}
	return named{&task.Naming{Mode: "PROPOSE", Name: name}, !random, specific}
}

var (
	placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^}]+\}`) })
	alphabets   = map[string]string{
		"hex": "0123456789abcdef", "num": "0123456789",
		"string": "abcdefghijklmnopqrstuvwxyz", "alphanum": "abcdefghijklmnopqrstuvwxyz0123456789",
	}
)

// expand fills in a pattern, and reports whether chance had a part. What it does not know stays as it is.
func (n *naming) expand(pattern, name string, seed []byte) (text string, random bool, err error) {
	source := rand.NewChaCha8([32]byte(seed))
	known := map[string]string{"name": name, "organization": n.project.Organization, "project": n.project.Name, "stack": n.project.Stack}
	text = placeholder().ReplaceAllStringFunc(pattern, func(whole string) string {
		inner := whole[2 : len(whole)-1]
		function, argument, _ := strings.Cut(strings.TrimSuffix(inner, ")"), "(")
		length, notLength := strconv.ParseUint(argument, 10, 16)
		switch path, fromConfig := strings.CutPrefix(inner, "config."); {
		case fromConfig:
			setting, missing := n.setting(path)
			err = errors.Join(err, missing)
			return setting
		case inner == "uuid":
			random = true
			return uuid.Must(uuid.NewRandomFromReader(source)).String()
		case alphabets[function] != "" && notLength == nil:
			random = true
			return randomText(rand.New(source), alphabets[function], int(length))
		}
		return cmp.Or(known[inner], whole)
	})
	return text, random, err
}

func randomText(random *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// setting returns a value of the project's configuration, or a part of one.
func (n *naming) setting(text string) (string, error) {
	missing := fmt.Errorf("its pattern names the configuration value %s, which is not set", text)
	path, err := value.ParsePath(text)
	if err != nil || len(path) == 0 {
		return "", missing
	}
	whole, set := n.project.Config[fmt.Sprint(n.project.Name, ":", path[0])]
	if set && len(path) == 1 {
		return whole, nil
	}
	var part any
	// A value that is no list or map has no parts, and is found missing below.
	_ = json.Unmarshal([]byte(whole), &part)
	switch part := path[1:].In(part).(type) {
	case nil:
		return "", missing
	case string:
		return part, nil
	default:
		data, err := json.Marshal(part)
		return string(data), err
	}
}
