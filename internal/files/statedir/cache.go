package statedir

import (
	"fmt"
	"os"
	"path/filepath"
)

// CacheDir is where a machine keeps what makes later runs quicker.
func CacheDir(getenv func(string) string) string {
	if dir := getenv("FLOTILLA_CACHE_DIR"); dir != "" {
		return dir
	}
	if dir, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(dir, "flotilla"), 0o700) == nil {
		return filepath.Join(dir, "flotilla")
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("flotilla-cache-%d", os.Getuid()))
}
