//go:build realtools

package pulumi

import (
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func TestPluginsFromGit(t *testing.T) {
	t.Parallel()
	const address = "127.0.0.1/acme/clouds"
	repo := harness.NewProject(t, "")
	git := func(args ...string) string {
		return strings.TrimSpace(repo.Exec("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.test"}, args...)...).OK().Stdout)
	}
	git("init")
	repo.Write("toy/PulumiPlugin.yaml", "runtime: nodejs\n")
	for _, version := range []string{"v1.0.0", "v1.1.0", "v2.0.0-beta.1"} {
		repo.Write("toy/index.js", `require("child_process").spawnSync("sh", [__dirname + "/start", ...process.argv.slice(2)], {stdio: "inherit"})`)
		repo.Write("toy/start", toyScript(t, "from-"+version))
		git("add", ".")
		git("commit", "-m", version)
		git("tag", version)
	}
	home := t.TempDir()
	linkSDK(t, newestSDK, home)
	s := newStack(t, newCloud(t), mayDownload, notFromPath, "PULUMI_HOME="+home,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+repo.Dir+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+address+".git")

	s.with("thing a +version=1.0.0 +pluginDownloadURL=git://" + address + "/toy").up().OK()
	s.madeIn("a-1", "from-v1.0.0")

	s.Flotilla("plugin", "install", "resource", address+"/toy").OK().Says("1.1.0")
	s.Flotilla("plugin", "install", "resource", address+"/toy@3.0.0").Exits(1).Says("has no tag v3.0.0")
	commit := git("rev-parse", "--short=8", "HEAD")
	s.Flotilla("plugin", "install", "resource", address+"/toy@"+commit).OK()
	s.Pulumi("plugin", "ls").OK().Says("127.0.0.1_acme_clouds.git_toy", "1.0.0", "1.1.0", "0.0.0-x"+commit)
}
