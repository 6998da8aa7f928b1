//go:build realtools

package pulumi

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

const newestSDK = "3.248.0"

func linkSDK(t *testing.T, version, dir string) {
	t.Helper()
	if err := os.Symlink(harness.Tool(t, "pulumi/node/"+version+"/node_modules"), filepath.Join(dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
}

// nodeComponents returns a folder with pulumi-resource-comp on one SDK.
func nodeComponents(t *testing.T, version string) string {
	dir := t.TempDir()
	linkSDK(t, version, dir)
	for name, content := range map[string][]byte{
		"index.js":             must(os.ReadFile("testdata/components.js")),
		"pulumi-resource-comp": fmt.Appendf(nil, "#!/bin/sh\nexec node %q \"$@\"\n", dir),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func withNodeComponents(t *testing.T, version string) stack {
	t.Parallel()
	plugins := fmt.Sprintf("plugins: {providers: [{name: comp, path: %q}]}\n", nodeComponents(t, version))
	return newProject(t, newCloud(t), "-- Pulumi.yaml --\n"+scripted(t)+plugins)
}

func TestNodeComponents(t *testing.T) {
	for _, version := range []string{"2.21.2", "2.25.2", newestSDK} {
		t.Run(version+"/children come first", func(t *testing.T) { checkChildrenComeFirst(withNodeComponents(t, version)) })
		t.Run(version+"/on a fleet", func(t *testing.T) {
			t.Parallel()
			checkOnFleet(t, nodeComponents(t, version))
		})
		t.Run(version+"/eight overlap", func(t *testing.T) {
			s := withNodeComponents(t, version)
			if version == "2.25.2" {
				// This SDK constructs one component at a time in each process.
				s.Write("flotilla.hcl", `provider "comp" { processes = 8 }`)
			}
			checkOverlap(s)
		})
	}
}

func TestLateChildren(t *testing.T) {
	for _, version := range []string{"2.21.2", newestSDK} {
		t.Run(version, func(t *testing.T) {
			s := withNodeComponents(t, version)
			all := []string{"g-slow-1", "g-chained-1", "g-late-1"}
			s.with("remote g comp:index:Group late=3000").up("--skip-preview").OK().Omits("cannot know")
			s.has(all...)
			s.Flotilla("preview").OK().Says("No changes").Omits("cannot know", "is kept")

			s.Write("flotilla.hcl", `construct { grace = "2s" }`)
			s.with("remote g comp:index:Group late=600000").up("--skip-preview").OK().Says("cannot know", "g-late", "is kept")
			s.has(all...)
			s.with("remote g comp:index:Group late=10 crash=yes").up("--skip-preview").Exits(1).Says("the late child cannot be made")
			s.has(all...)
			s.with("remote g comp:index:Group").up("--skip-preview").OK().Says("1 deleted")
			s.has(all[:2]...)
		})
	}
}

func nodeProject(t *testing.T, files string) stack {
	t.Parallel()
	s := newProject(t, newCloud(t), files)
	linkSDK(t, newestSDK, s.Dir)
	return s
}

const plainNode = "-- Pulumi.yaml --\nname: demo\nruntime: {name: nodejs, options: {typescript: false}}\n"

const prelude = `
const pulumi = require("@pulumi/pulumi");
const thing = (name, inputs, options) => new pulumi.CustomResource("toy:index:Thing", name, inputs, options);
`

func TestCyclicInputEndsAtTheMemoryCap(t *testing.T) {
	s := nodeProject(t, plainNode+"-- index.js --"+prelude+`thing("old", {});`)
	s.up("--skip-preview").OK()
	s.Write("index.js", prelude+`
		thing("first", {}).id.apply(() => {
			const input = { name: "loop" };
			input.self = input;
			thing("loop", input);
		});`)
	s.up("--skip-preview", "-program-memory=300MiB").Exits(1).
		Says("memory cap of 300 MiB", `last registration was toy:index:Thing "first"`, "cyclic input", "-program-memory")
	s.has("old-1", "first-1")
}

func TestNodeProgramThatThrows(t *testing.T) {
	s := nodeProject(t, plainNode+"-- index.js --"+prelude+`thing("old", {}); thing("a", {fixed: 1}); exports.kept = "yes";`)
	s.up("--skip-preview").OK()
	s.Write("index.js", prelude+`console.log("about to throw");
		process.once("unhandledRejection", () => pulumi.log.info("logged after the error").then(
			() => thing("a", {fixed: 2}, {deleteBeforeReplace: true})));
		throw new Error("out of ideas");`)
	s.up("--skip-preview").Exits(1).Says("about to throw", "out of ideas", "is not replaced")
	s.has("old-1", "a-1")
	if got := s.output("kept"); got != "yes" {
		t.Errorf("the output is %q after the failure", got)
	}
}

func TestNodeHooks(t *testing.T) {
	s := nodeProject(t, plainNode+"-- index.js --"+prelude+`
		const farewell = new pulumi.ResourceHook("farewell", (args) => console.log("goodbye to " + args.id));
		thing("a", {}, {hooks: {beforeDelete: [farewell]}});`)
	s.up("--skip-preview").OK().Omits("goodbye")
	s.Flotilla("destroy", "--yes", "--skip-preview").Exits(1).Says("-run-program")
	s.has("a-1")
	s.Flotilla("destroy", "--yes", "--skip-preview", "--run-program").OK().Says("goodbye to a-1")
	s.has()
}

func TestTypeScriptWithTransformsAndAPluginFromSource(t *testing.T) {
	s := nodeProject(t, `-- Pulumi.yaml --
name: demo
runtime: nodejs
plugins:
  providers: [{name: comp, path: comp}]
config:
  tags: {default: {team: "blue", size: 3}}
-- comp/PulumiPlugin.yaml --
runtime: nodejs
-- index.ts --
import * as pulumi from "@pulumi/pulumi";

const tags = new pulumi.Config().requireObject<{ team: string }>("tags");
new pulumi.ComponentResource("comp:index:Group", "g", {}, {
    transforms: [async ({ type, props, opts }) => {
        const { team } = await pulumi.runtime.invoke("toy:index:echo", tags);
        return type === "toy:index:Thing" ? { props: { ...props, team }, opts } : undefined;
    }],
}, true);
`)
	s.Write("comp/index.js", string(must(os.ReadFile("testdata/components.js"))))
	s.up("--skip-preview").OK()
	s.Flotilla("state", "show", "**g-chained").OK().Says(`team: "blue"`, `needs: "g-slow-1"`)
}

func TestExample(t *testing.T) {
	s := nodeProject(t, "-- Pulumi.yaml --\nname: site\nruntime: nodejs\n")
	for _, name := range []string{"Pulumi.yaml", "index.ts", "package.json"} {
		s.Write(name, string(must(os.ReadFile(filepath.Join(harness.Root(t), "examples", "pulumi", name)))))
	}
	s.up("--skip-preview").OK()
	if got := s.Read("site/index.html"); got != "<h1>Hello, world</h1>\n" {
		t.Errorf("the page is %q", got)
	}
	s.Flotilla("destroy", "--yes").OK()
	if s.Exists("site") {
		t.Error("the site is still there")
	}
}
