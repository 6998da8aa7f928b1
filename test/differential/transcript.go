package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// Transcript is what an engine did with a scenario.
type Transcript struct {
	// Digest is the scenario's.
	Digest  string
	Entries []Entry
	// Cut is why the transcript ends early: the next step met a lapse of OpenTofu's.
	Cut string
}

// Entry is what one command did.
type Entry struct {
	Title string
	// Facts are single lines, in a fixed order.
	Facts []string

	// evidence is shown beside a difference, and is not compared.
	evidence string
}

const digestPrefix = "OpenTofu's answers to the scenario with digest "

// Format gives the transcript as it is recorded.
func (t Transcript) Format() []byte {
	archive := &txtar.Archive{Comment: []byte(digestPrefix + t.Digest + "\n" + t.Cut)}
	for _, e := range t.Entries {
		archive.Files = append(archive.Files, txtar.File{Name: e.Title, Data: []byte(strings.Join(e.Facts, "\n"))})
	}
	return txtar.Format(archive)
}

// ParseTranscript undoes Format.
func ParseTranscript(data []byte) Transcript {
	archive := txtar.Parse(data)
	digest, cut, _ := strings.Cut(strings.TrimPrefix(string(archive.Comment), digestPrefix), "\n")
	t := Transcript{Digest: digest, Cut: strings.TrimSpace(cut)}
	for _, f := range archive.Files {
		t.Entries = append(t.Entries, Entry{Title: f.Name, Facts: strings.Split(strings.TrimSuffix(string(f.Data), "\n"), "\n")})
	}
	return t
}

// Diff describes the first step at which got departs from t; later ones would
// only repeat it. It is empty if they agree.
func (t Transcript) Diff(got Transcript) string {
	for i, want := range t.Entries {
		if i == len(got.Entries) {
			return fmt.Sprintf("step %s was not played", want.Title)
		}
		if diff := want.diff(got.Entries[i]); diff != "" {
			return diff
		}
	}
	if len(got.Entries) > len(t.Entries) {
		return fmt.Sprintf("step %s has no answer to be compared with", got.Entries[len(t.Entries)].Title)
	}
	return ""
}

func (e Entry) diff(got Entry) string {
	if slices.Equal(e.Facts, got.Facts) {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "step %s differs (- wanted, + got):\n", e.Title)
	for _, fact := range without(e.Facts, got.Facts) {
		fmt.Fprintln(&b, "-", fact)
	}
	for _, fact := range without(got.Facts, e.Facts) {
		fmt.Fprintln(&b, "+", fact)
	}
	return b.String() + "\n" + got.evidence
}

// without removes one occurrence from all for each line in some.
func without(all, some []string) []string {
	rest := slices.Clone(all)
	for _, line := range some {
		if i := slices.Index(rest, line); i >= 0 {
			rest = slices.Delete(rest, i, i+1)
		}
	}
	return rest
}
