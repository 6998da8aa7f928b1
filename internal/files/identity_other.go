//go:build !unix

package files

import "os"

// identity is not known here, so only files with equal content are the same.
func identity(os.FileInfo) string { return "" }
