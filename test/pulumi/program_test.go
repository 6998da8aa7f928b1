package pulumi

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestGoProgramAndPluginAreBuiltFromSource(t *testing.T) {
	t.Parallel()
	goSDK(t) // fills the build cache
	s := newProject(t, newCloud(t), `-- Pulumi.yaml --
name: demo
runtime: go
plugins:
  providers: [{name: comp, path: .}]
-- PulumiPlugin.yaml --
runtime: go
`).with(`
		remote g comp:index:Group
		method hello g whom=you
		invoke echo said=@hello.greeting
		export said @echo.said`)
	if err := os.CopyFS(s.Dir, os.DirFS("testdata/gosdk")); err != nil {
		t.Fatal(err)
	}
	s.up().OK().Says("4 created")
	s.has("g-slow-1", "g-chained-1")
	if got, want := s.output("said"), "urn:pulumi:dev::demo::comp:index:Group::g greets you"; got != want {
		t.Errorf("the output is %q, want %q", got, want)
	}
}

func TestLifecycle(t *testing.T) {
	s := start(t, "thing a value=one fixed=x\nthing b needs=@a.id\nthing c\nexport serial @a.serial")
	s.Flotilla("plan", "-detailed-exitcode").Exits(2).Says("toy:index:Thing a will be created", `+ value: "one"`, "+ needs: [unknown]", "4 to create")
	s.Flotilla("up").Exits(1).Says("not approved")
	s.has()
	s.up().OK().Says("4 created", `serial: "a-1"`)
	s.has("a-1", "b-1", "c-1")
	s.Flotilla("plan", "-detailed-exitcode").OK().Says("No changes")

	s.with("thing a value=two fixed=y\nthing b needs=@a.id\nexport serial @a.serial")
	s.Flotilla("preview", "--expect-no-changes").Exits(1).
		Says(`~ fixed: "x" => "y" # forces replacement`, `~ value: "one" => "two"`, "2 to replace", "1 to delete")
	s.Flotilla("apply", "-auto-approve").OK()
	s.has("a-2", "b-2")
	s.Flotilla("state", "show", thingURN("a")).OK().Says("id: a-2", `value: "two"`)
	s.Flotilla("output").OK().Says(`serial = "a-2"`)
	s.Flotilla("graph").OK().Says(fmt.Sprintf("%q -> %q", thingURN("b"), thingURN("a")))

	s.Flotilla("destroy", "--yes", "--target", "**::a").Exits(1).Says("needed by a resource that is not one", thingURN("b"))
	s.Flotilla("destroy", "--yes", "--target", thingURN("nothing")).Exits(1).Says("no such resource")
	s.Flotilla("destroy", "--yes", "--target", "**::a", "--target-dependents").OK().Says("2 deleted")
	s.Flotilla("destroy", "--yes").OK().Says("1 deleted")
	s.has()
	s.Flotilla("show").OK().Says("no resources")
}

func TestNothingIsDeletedAfterTheProgramFails(t *testing.T) {
	s := start(t, "thing a\nthing b")
	s.up().OK()
	s.with("thing a\nawait a\nexit 3").up("--skip-preview").Exits(1).Says("exited with status 3", `last registration was toy:index:Thing "a"`)
	s.with("thing a\nawait a\nkill").up("--skip-preview").Exits(1).Says("was killed")
	s.with("thing a\nthing c fail=create").up().Exits(1).Says(thingURN("c"), "the cloud refuses")
	s.with("thing b\nthing a +hideDiffs=[").up().Exits(1).Says("is not a property path", "main.go:")
	s.has("a-1", "b-1")
}

func TestNothingIsDeletedThatThePreviewDidNotShow(t *testing.T) {
	s := start(t, "thing a fixed=previewed")
	s.up().OK()
	s.with("thing a fixed=real:other").up().Exits(1).Says("The preview did not show this delete", thingURN("a"))
	s.has("a-1")
}

func TestMissingPluginIsNamed(t *testing.T) {
	s := start(t, "remote x nowhere:index:Thing +version=1.2.3")
	s.up().Exits(1).Says("flotilla plugin install resource nowhere 1.2.3")
}

func TestSecrets(t *testing.T) {
	s := start(t, "thing a value=config:password\nexport password @a.value\nexport id @a.id")
	const secret = "hunter2-hunter2"
	s.Flotilla("config", "set", "--secret", "password", secret).OK()
	s.up().OK().Says("value: [secret]").Omits(secret)
	if !strings.Contains(s.read("a-1"), secret) || strings.Contains(s.Read("Pulumi.dev.yaml"), secret) {
		t.Error("the secret should be in the cloud, and not in the stack's file")
	}
	for _, command := range []string{"config", "show", "show -json", "output", "stack output --json", "state pull"} {
		s.Flotilla(strings.Fields(command)...).OK().Omits(secret)
	}
	s.Flotilla("stack", "output", "--show-secrets", "password").OK().Says(secret)
	s.with("thing a value=config:password\nthing b fail=create value=@a.value").up().Exits(1).Says("refuses the value").Omits(secret)

	s.Env = append(s.Env, "PULUMI_CONFIG_PASSPHRASE=wrong")
	s.up().Exits(1).Says("Pulumi.dev.yaml:", "the passphrase is incorrect")
}

func TestStateCommands(t *testing.T) {
	s := start(t, "thing a value=secret:hidden\nthing b needs=@a.id")
	s.up().OK()
	s.Write("state.json", s.Flotilla("state", "pull").OK().Stdout)
	s.Flotilla("state", "rm", thingURN("a")).Exits(1).Says("still needed", thingURN("b"))
	s.Flotilla("state", "rm", "-target-dependents", thingURN("a")).OK()
	s.Flotilla("state", "list").OK().Omits("Thing")

	s.Flotilla("state", "push", "-stack=prod", "state.json").Exits(1).Says("from another stack")
	s.Flotilla("state", "push", "state.json").OK()
	s.unchanged()

	s.write("objects/found-1", `{"value": "as found", "born": "long ago"}`)
	s.Flotilla("import", "-yes", "toy:index:Thing", "c", "found-1").OK().Says(`value: "as found"`, "1 imported")
	s.Flotilla("stack", "import", "state.json").Exits(1).Says("would forget 1 resource", thingURN("c"), "-force")
	s.up().Exits(1).Says("protected resource would be deleted")
	s.Flotilla("state", "unprotect", thingURN("c")).OK()
	s.up().OK()
	s.has("a-1", "b-1")
}

func TestStackReference(t *testing.T) {
	s := start(t, "thing a\nexport id @a.id\nexport key secret:opaque")
	s.Flotilla("stack", "init", "base").OK()
	s.up("--stack", "base").OK()
	s.with("stackref base organization/demo/base\nthing b needs=@base.id value=@base.key").up().OK().Omits("opaque")
	s.has("a-1", "b-1")
	s.with("stackref base nowhere").up().Exits(1).Says("no stack organization/demo/nowhere")
}

func TestPolicy(t *testing.T) {
	s := start(t, "thing a value=x delay=50\nthing b value=x delay=50\nthing c value=x delay=50\nthing d value=y meet=2\nthing e value=z meet=2")
	s.Write("flotilla.hcl", "limit \"parent\" {\n types = [\"toy:index:*\"]\n key = self.value\n}\n")
	s.up().OK()
	working := 0
	for _, event := range s.effects() {
		if name := strings.Fields(event)[1]; name <= "c" && strings.HasSuffix(event, "ended") {
			working--
		} else if name <= "c" {
			working++
		}
		if working > 1 {
			t.Fatalf("creates under one key overlap: %q", s.effects())
		}
	}
}

func TestBatch(t *testing.T) {
	s := start(t, "thing a value=x\nthing b needs=@a.id value=y")
	s.Write("adapter", `#!/bin/sh
address=$(sed 's/.*"address": *"\([^"]*\)".*/\1/')
mkdir -p "$TOY_CLOUD/objects" "$TOY_CLOUD/ids/batched"
echo '{"value": "rough", "born": "in a batch"}' >"$TOY_CLOUD/objects/batched"
echo "{\"items\": [{\"address\": \"$address\", \"id\": \"batched\"}]}"
`)
	s.Write("flotilla.hcl", fmt.Sprintf("batch \"x\" {\n types = [\"toy:index:Thing\"]\n key = self.value == \"x\" ? \"k\" : null\n max = 5\n command = [%q]\n}\n", s.Path("adapter")))
	s.up().OK().Says("3 created")
	s.has("batched", "b-1")
	s.inOrder("Update a ended", "Create b")
	s.unchanged()
}
