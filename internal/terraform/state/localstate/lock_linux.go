package localstate

import "golang.org/x/sys/unix"

// These locks exclude OpenTofu's, but belong to the open file, so that they
// outlast a read of the same path elsewhere in this process.
const (
	setLock = unix.F_OFD_SETLK
	getLock = unix.F_OFD_GETLK
)
