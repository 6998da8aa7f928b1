package command

import (
	"regexp"
)

// standInName also takes the names by which Atlantis finds a pinned version, such as tofu1.11.5.
var standInName = regexp.MustCompile(`^(tofu|terraform)([-_]?v?[0-9].*)?$`)

// StandsInFor gives "OpenTofu" or "Terraform" if the binary runs under that tool's name, and else "".
func (e *Env) StandsInFor() string {
	match := standInName.FindStringSubmatch(e.Program)
	switch {
	case match == nil:
		return ""
	case match[1] == "tofu":
		return "OpenTofu"
	}
	return "Terraform"
}
