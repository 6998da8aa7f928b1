//go:build unix

package plugin

import "syscall"

// privateSockets says that only this user can connect to a socket that a plugin
// makes: connecting needs leave to write. The mask can be read only by setting it,
// so that is done before anything else runs.
var privateSockets = func() bool {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return mask&0o022 == 0o022
}()
