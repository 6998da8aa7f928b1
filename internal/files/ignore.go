package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// ignoreFile names what is left out of a workspace, in the syntax of .gitignore.
const ignoreFile = ".flotillaignore"

// readIgnores reads the rules of a folder, and those of some folders below it.
func readIgnores(dir string, nested ...string) (*gitignore.Matcher, error) {
	rules := gitignore.New("")
	for _, folder := range append([]string{""}, nested...) {
		name := path.Join(folder, ignoreFile)
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		text, diags := textfile.Decode(name, text)
		if diags.HasErrors() {
			return nil, diags.Err()
		}
		if err := addIgnores(rules, folder, string(text)); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// alternatives finds a shell's {a,b} outside a comment, unless its brace is escaped.
var alternatives = regexp.MustCompile(`^([^#\\]|[^#].*[^\\])?\{.*,.*\}`)

func addIgnores(rules *gitignore.Matcher, folder, text string) error {
	name := path.Join(folder, ignoreFile)
	for i, line := range strings.Split(text, "\n") {
		if alternatives.MatchString(line) {
			return fmt.Errorf("%s:%d: as in .gitignore, braces stand for themselves, so this would keep nothing from the workers; write a line for each name", name, i+1)
		}
	}
	rules.AddPatternsWithSource([]byte(text), folder, name)
	if invalid := rules.Errors(); len(invalid) > 0 {
		return invalid[0]
	}
	return nil
}

// covers reports whether rules leave out a file of the folder, or a folder that holds it.
func covers(rules *gitignore.Matcher, name string) bool {
	return name != "." && rules.MatchPath(name, false)
}
