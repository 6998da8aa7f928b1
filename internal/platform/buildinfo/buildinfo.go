// Package buildinfo says which release a program is.
package buildinfo

import "runtime/debug"

// version is set by the linker for a release.
var version string

// Version is the release's, or the module's, or "dev".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
