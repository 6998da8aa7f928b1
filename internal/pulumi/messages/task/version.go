package task

import (
	"fmt"

	"github.com/blang/semver"
)

// PulumiVersion is the release of Pulumi whose protocol and behaviour we follow.
const PulumiVersion = "3.277.0"

// RequireVersion returns an error unless PulumiVersion is in a range such as ">=3.100.0 <4.0.0".
func RequireVersion(versions string) error {
	allowed, err := semver.ParseRange(versions)
	if err != nil {
		return fmt.Errorf("the required Pulumi version %q is not a range: %w", versions, err)
	}
	if !allowed(semver.MustParse(PulumiVersion)) {
		return fmt.Errorf("the Pulumi version that Flotilla follows, %s, does not satisfy the version range %q", PulumiVersion, versions)
	}
	return nil
}
