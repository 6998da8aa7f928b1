package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var sourceExtensions = []string{".js", ".cjs", ".mjs", ".ts", ".go", ".py", ".cs", ".fs", ".java"}

// Code digests the code of a plugin that Pulumi.yaml names by path, which changes
// without a new version. For any other plugin it is "". It leaves out what may
// change while the plugin does not: data, dependencies and the program's own source.
func (l *Launcher) Code(p *Plugin) string {
	if !p.at.inProject {
		return ""
	}
	sum := sha256.New()
	// A file that cannot be read is none of the plugin's.
	add := func(path string) {
		if f, err := os.Open(path); err == nil {
			_, _ = io.Copy(sum, f)
			f.Close()
		}
	}
	add(p.at.executable)
	if way, err := filepath.Rel(p.at.dir, l.site.Dir); err != nil || !filepath.IsLocal(way) {
		_ = filepath.WalkDir(p.at.dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == p.at.dir {
				return nil
			}
			name := entry.Name()
			if entry.IsDir() && (strings.HasPrefix(name, ".") || name == "node_modules" || name == "venv") {
				return fs.SkipDir
			}
			if slices.Contains(sourceExtensions, filepath.Ext(name)) {
				add(path)
			}
			return nil
		})
	}
	return hex.EncodeToString(sum.Sum(nil))
}
