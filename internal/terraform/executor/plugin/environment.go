package plugin

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

const (
	// cookie tells a plugin that it was not run by hand. It is no secret.
	cookie = "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
	// maxSocketDir leaves room for the plugin's name for its socket in the 104 bytes
	// that a socket's path may have.
	maxSocketDir = 80
	// A file below minBinary is a wrapper, which says nothing of the plugin's size.
	minBinary, maxSmallBinary = 1 << 20, 40 << 20
)

// outerHandshake names what another engine says to its own plugins. This process
// inherits it when one of those plugins has started it.
var outerHandshake = []string{"PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC", "PLUGIN_UNIX_SOCKET_DIR", "PLUGIN_UNIX_SOCKET_GROUP"}

// environment is the plugin's. Whatever the plugin starts inherits it, and may
// start plugins of its own long after this one has ended. So the handshake holds
// only what every engine sets anew, and names nothing that will be removed.
func (c Command) environment() []string {
	var env []string
	// A small plugin has so small a heap that it collects garbage all the time, at a
	// quarter of its CPU. The user's own setting comes later, and wins.
	if info, err := os.Stat(c.Path); err == nil && info.Size() >= minBinary && info.Size() < maxSmallBinary && !c.runsPrograms() {
		env = []string{"GOGC=400"}
	}
	for _, entry := range c.Env {
		name, _, _ := strings.Cut(entry, "=")
		if !slices.Contains(outerHandshake, name) {
			env = append(env, entry)
		}
	}
	env = append(env, cookie, "PLUGIN_PROTOCOL_VERSIONS=5,6")
	if runtime.GOOS == "windows" {
		env = append(env, "PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000")
	} else if len(os.TempDir()) > maxSocketDir {
		env = append(env, "PLUGIN_UNIX_SOCKET_DIR=/tmp")
	}
	if c.Log != nil {
		return append(env, LevelVariables(c.Log.Variables)...)
	}
	if c.runsPrograms() {
		return env
	}
	// Nobody reads the plugin's log, and it is half of what a call costs.
	own := "PROVIDER_" + strings.ToUpper(strings.ReplaceAll(c.Type, "-", "_"))
	for _, logger := range []string{"SDK", "SDK_PROTO", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "SDK_MUX", own} {
		env = append(env, "TF_LOG_"+logger+"=off")
	}
	return env
}

// runsPrograms reports whether the provider's work is to run the user's programs.
// Tuning it would gain nothing, and would tune them too.
func (c Command) runsPrograms() bool { return c.Type == "external" || c.Type == "shell" }
