package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// ignoreFile names what is left out of a workspace, in the syntax of .gitignore.
const ignoreFile = ".flotillaignore"

type ignores []ignore

type ignore struct {
	pattern       string
	keep, dirOnly bool
}

func readIgnores(dir string) (ignores, error) {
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

func parseIgnores(text string) (ignores, error) {
	var rules ignores
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		var rule ignore
		line, rule.keep = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if rule.pattern = strings.TrimPrefix(line, "/"); !doublestar.ValidatePattern(rule.pattern) {
			return nil, fmt.Errorf("%s:%d: this is not a valid pattern", ignoreFile, i+1)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (rules ignores) match(name string, dir bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (dir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.pattern, name) {
			return !rule.keep
		}
	}
	return false
}
