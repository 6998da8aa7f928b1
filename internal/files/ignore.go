package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// ignoreFile names what is left out of a workspace, in the syntax of .gitignore.
const ignoreFile = ".flotillaignore"

func readIgnores(dir string) (*gitignore.Matcher, error) {
	text, err := os.ReadFile(filepath.Join(dir, ignoreFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text, diags := textfile.Decode(ignoreFile, text)
	if diags.HasErrors() {
		return nil, diags.Err()
	}
	return parseIgnores(string(text))
}

// alternatives finds a shell's {a,b} outside a comment, unless its brace is escaped.
var alternatives = regexp.MustCompile(`^([^#\\]|[^#].*[^\\])?\{.*,.*\}`)

func parseIgnores(text string) (*gitignore.Matcher, error) {
	for i, line := range strings.Split(text, "\n") {
		if alternatives.MatchString(line) {
			return nil, fmt.Errorf("%s:%d: as in .gitignore, braces stand for themselves, so this would keep nothing from the workers; write a line for each name", ignoreFile, i+1)
		}
	}
	rules := gitignore.New("")
	rules.AddPatternsWithSource([]byte(text), "", ignoreFile)
	if invalid := rules.Errors(); len(invalid) > 0 {
		return nil, invalid[0]
	}
	return rules, nil
}

// covers reports whether rules leave out a file of the folder, or a folder that holds it.
func covers(rules *gitignore.Matcher, name string) bool {
	return name != "." && rules.MatchPath(name, false)
}
