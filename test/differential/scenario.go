package differential

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// Scenario is a sequence of steps on a folder.
type Scenario struct {
	Name string
	// Text is the archive that the scenario was parsed from.
	Text string

	steps []step
	files []txtar.File
}

type step struct {
	line string
	// expect is "!", "?" or empty.
	expect string
	verb   string
	args   []string
}

var word = regexp.MustCompile(`(?:'[^']*'|[^\s'])+`)

// Parse reads a scenario. Unknown steps are found when it is played.
func Parse(name, text string) Scenario {
	archive := txtar.Parse([]byte(text))
	s := Scenario{Name: name, Text: text, files: archive.Files}
	for line := range strings.Lines(string(archive.Comment)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		words := word.FindAllString(line, -1)
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "'", "")
		}
		next := step{line: line}
		if len(words) > 1 && (words[0] == "!" || words[0] == "?") {
			next.expect, words = words[0], words[1:]
		}
		next.verb, next.args = words[0], words[1:]
		s.steps = append(s.steps, next)
	}
	return s
}

// Digest changes with the steps and files, but not with the comments above them.
func (s Scenario) Digest() string {
	hash := sha256.New()
	for _, step := range s.steps {
		fmt.Fprintln(hash, step.line)
	}
	hash.Write(txtar.Format(&txtar.Archive{Files: s.files}))
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// NeedsLocalState reports whether the scenario depends on state files in the folder,
// which a fleet does not keep.
func (s Scenario) NeedsLocalState() bool {
	return strings.Contains(s.Text, ".tfstate") || slices.ContainsFunc(s.steps, func(st step) bool {
		return st.verb == "cd" || slices.Contains(st.args, "workspace")
	})
}

var editFolder = regexp.MustCompile(`^(\d+)/`)

// layer returns the files under N/ without that prefix; for "", those under no number.
func (s Scenario) layer(n string) []txtar.File {
	var files []txtar.File
	for _, f := range s.files {
		prefix := editFolder.FindString(f.Name)
		if strings.TrimSuffix(prefix, "/") == n {
			files = append(files, txtar.File{Name: f.Name[len(prefix):], Data: f.Data})
		}
	}
	return files
}
