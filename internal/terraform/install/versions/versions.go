// Package versions holds provider versions and the constraints on them, in the
// one spelling that OpenTofu accepts in a lock file.
package versions

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// Version is a provider's version.
type Version struct {
	Major, Minor, Patch uint64
	// Prerelease and Build keep their leading "-" and "+".
	Prerelease, Build string
}

const identifiers = `[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`

var versionSyntax = regexp.MustCompile(`^(\d+)(?:\.(\d+))?(?:\.(\d+))?(-` + identifiers + `)?(\+` + identifiers + `)?$`)

// Parse reads a version. A minor or patch number that is left out is 0.
func Parse(text string) (Version, error) {
	v, _, err := parse(text)
	return v, err
}

func parse(text string) (v Version, numbers int, err error) {
	m := versionSyntax.FindStringSubmatch(text)
	if m == nil {
		return v, 0, fmt.Errorf("%q is not a version such as 1.2.3", text)
	}
	for i, n := range []*uint64{&v.Major, &v.Minor, &v.Patch} {
		if m[i+1] == "" {
			break
		}
		if *n, err = strconv.ParseUint(m[i+1], 10, 63); err != nil {
			return v, 0, fmt.Errorf("version %q has a number that is too large", text)
		}
		numbers++
	}
	v.Prerelease, v.Build = m[4], m[5]
	return v, numbers, nil
}

// String gives the version with all three numbers.
func (v Version) String() string {
	return fmt.Sprintf("%d.%d.%d%s%s", v.Major, v.Minor, v.Patch, v.Prerelease, v.Build)
}

// Compare orders versions by the rules of semantic versioning.
func Compare(a, b Version) int {
	return cmp.Or(cmp.Compare(a.Major, b.Major), cmp.Compare(a.Minor, b.Minor), cmp.Compare(a.Patch, b.Patch),
		semver.Compare("v0.0.0"+a.Prerelease, "v0.0.0"+b.Prerelease))
}

// operator's order is the one in which terms of equal version are written.
type operator int

const (
	greater operator = iota
	atLeast
	exactly
	samePatchLine
	sameMinorLine
	atMost
	less
	not
)

var operators = map[string]operator{
	">": greater, ">=": atLeast, "=": exactly, "": exactly, "~>": samePatchLine, "<=": atMost, "<": less, "!=": not,
}

type term struct {
	op      operator
	version Version
}

// Constraints is a set of conditions that must all hold. With none, it allows
// every version that is not a prerelease.
type Constraints []term

// ParseConstraints reads and joins comma-separated lists of conditions.
func ParseConstraints(texts ...string) (Constraints, error) {
	var all Constraints
	for _, text := range texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		for part := range strings.SplitSeq(text, ",") {
			t, err := parseTerm(strings.TrimSpace(part))
			if err != nil {
				return nil, fmt.Errorf("invalid version constraint %q: %w", text, err)
			}
			all = append(all, t)
		}
	}
	slices.SortFunc(all, func(a, b term) int {
		return cmp.Or(Compare(a.version, b.version), cmp.Compare(a.version.Build, b.version.Build), cmp.Compare(a.op, b.op))
	})
	return slices.Compact(all), nil
}

func parseTerm(text string) (term, error) {
	rest := strings.TrimLeft(text, "<>=!~")
	sign := text[:len(text)-len(rest)]
	op, ok := operators[sign]
	if !ok {
		return term{}, fmt.Errorf("%q is not an operator", sign)
	}
	v, numbers, err := parse(strings.TrimSpace(rest))
	if op == samePatchLine && numbers < 3 {
		op = sameMinorLine
	}
	return term{op, v}, err
}

// Allows reports whether v meets every condition. A prerelease must be named exactly.
func (c Constraints) Allows(v Version) bool {
	named := false
	for _, t := range c {
		if !t.allows(v) {
			return false
		}
		named = named || t.op == exactly
	}
	return named || v.Prerelease == ""
}

func (t term) allows(v Version) bool {
	order := Compare(v, t.version)
	switch t.op {
	case greater:
		return order > 0
	case atLeast:
		return order >= 0
	case samePatchLine:
		return order >= 0 && v.Major == t.version.Major && v.Minor == t.version.Minor
	case sameMinorLine:
		return order >= 0 && v.Major == t.version.Major
	case atMost:
		return order <= 0
	case less:
		return order < 0
	case not:
		return v != t.version
	default:
		return v == t.version
	}
}

// String gives the normal form.
func (c Constraints) String() string {
	signs := [...]string{"> ", ">= ", "", "~> ", "~> ", "<= ", "< ", "!= "}
	parts := make([]string, len(c))
	for i, t := range c {
		v := t.version
		parts[i] = signs[t.op] + v.String()
		if t.op == sameMinorLine {
			parts[i] = fmt.Sprintf("~> %d.%d%s%s", v.Major, v.Minor, v.Prerelease, v.Build)
		}
	}
	return strings.Join(parts, ", ")
}
