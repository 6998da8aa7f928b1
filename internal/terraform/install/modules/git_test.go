//go:build realtools

package modules

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/registrytest"
)

func TestGit(t *testing.T) {
	f, repository := newFolder(t), t.TempDir()
	git := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = repository, f.env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return strings.TrimSpace(string(out))
	}
	commit := func(content string) string {
		registrytest.WriteFiles(t, repository, map[string]string{"main.tf": content, "sub/main.tf": "sub " + content})
		git("add", ".")
		git("commit", "-m", content)
		return git("rev-parse", "HEAD")
	}
	git("init", "-b", "trunk")
	first := commit("one")
	git("tag", "v1")
	commit("two")
	git("branch", "sub")
	commit("three")

	for tail, want := range map[string]string{
		"": "three", "?ref=trunk": "three", "?ref=v1": "one", "?ref=sub": "two", "?ref=" + first[:8]: "one",
		"//sub?ref=v1&depth=1": "sub one", "?depth=1": "three", "?depth=1&ref=" + first: "one",
	} {
		f.again(false)
		f.gets("a", "git::file://"+repository+tail, "", want)
	}
	for tail, want := range map[string]string{"?ref=absent": "absent", "?ref=--help": "not a branch", "?depth=x": "not a number", "x": "git clone"} {
		f.refuses("b", "git::file://"+repository+tail, "", want)
	}
}
