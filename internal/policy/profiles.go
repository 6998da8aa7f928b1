package policy

import (
	"embed"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// profiles are policies that hold only limits and find rules. They never add seats: each is a
// list of the parents that we know of, and a provider's own mutexes, which more
// seats would defeat, guard others too.
//
//go:embed profiles/*.hcl
var profiles embed.FS

func profileNames() []string {
	entries, _ := profiles.ReadDir("profiles") // Embedded, so it is there.
	var names []string
	for _, e := range entries {
		names = append(names, strings.TrimSuffix(e.Name(), ".hcl"))
	}
	return names
}

// adopt adds the limits of the profiles named, but for those whose name the user's own
// limits have. Their find rules come after the user's, and so give way to them.
func (p *Policy) adopt(r *reader, arg *hcl.Attribute) {
	if arg == nil || isEmptyList(arg) {
		return
	}
	own := slices.Clone(p.limits)
	for _, item := range r.list(arg, "a profile") {
		src, err := profiles.ReadFile("profiles/" + item.text + ".hcl")
		if err != nil {
			r.errorf(item.at, "Unknown profile", "There is no profile %q. The profiles are %s.", item.text, strings.Join(profileNames(), ", "))
			continue
		}
		profile, diags := Parse(src)
		if diags.HasErrors() {
			r.errorf(item.at, "Broken profile", "The built-in profile %q is not valid: %v", item.text, diags.Err())
			continue
		}
		for _, limit := range profile.limits {
			if !slices.ContainsFunc(own, func(o *limitRule) bool { return o.name == limit.name }) {
				limit.builtIn, limit.at = true, item.at
				p.limits = append(p.limits, limit)
			}
		}
		for _, find := range profile.finds {
			find.builtIn = true
			find.at = item.at
			p.finds = append(p.finds, find)
		}
	}
}
