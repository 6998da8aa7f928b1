package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func folderIgnoring(t *testing.T, rules string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, ignoreFile), []byte(rules), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The answers are those of git check-ignore.
func TestIgnoreRulesAreGits(t *testing.T) {
	for _, c := range []struct{ rules, ignored, kept string }{
		{"build/**\n!build/keep", "build/x", "build/keep,src/build/y"},
		{"build/\n!build/keep", "build/keep,src/build/y", "build"},
		{"*\n!*/\n!*.md", "b/a.log", "doc/f/g.md"},
		{"*.log\n!b/", "b/a.log", "b/a"},
		{"foo/**", "foo/a", "foo"},
		{"trail\\ \n lead\nfoo  ", "trail , lead,foo", "trail,lead"},
		{"[[:digit:]]\n{a}", "1,{a}", "a"},
		{"\ufeff*.log\r\n# note\r\n\\#x\r\n", "a.log,#x", "a"},
	} {
		rules, err := readIgnores(folderIgnoring(t, c.rules))
		if err != nil {
			t.Fatal(err)
		}
		for want, names := range map[bool]string{true: c.ignored, false: c.kept} {
			for name := range strings.SplitSeq(names, ",") {
				if rules.MatchPath(name, false) != want {
					t.Errorf("%q ignores %q: want %v", c.rules, name, want)
				}
			}
		}
	}
}

func TestABrokenIgnoreRuleIsRefusedWithItsLine(t *testing.T) {
	for _, rules := range []string{"a\n[x", "a\ncaf\xe9"} {
		_, err := readIgnores(folderIgnoring(t, rules))
		if err == nil || !strings.Contains(err.Error(), ignoreFile+":2") {
			t.Errorf("%q gives %v", rules, err)
		}
	}
}
