package cli

import (
	"slices"
	"testing"
)

func TestSplitWords(t *testing.T) {
	for text, want := range map[string][]string{
		"":                             nil,
		" -a\t-b=1\n":                  {"-a", "-b=1"},
		`-var "a=b c" -var='x="y\z"'`:  {"-var", "a=b c", `-var=x="y\z"`},
		`-target=a.b[\"k\"] "" a\ b$c`: {`-target=a.b["k"]`, "", "a b$c"},
	} {
		if got, err := splitWords(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	for _, text := range []string{`"open`, `'open`, `end\`} {
		if got, err := splitWords(text); err == nil {
			t.Errorf("%q gave %q", text, got)
		}
	}
}
