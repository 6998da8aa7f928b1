//go:build realtools && unix

package pulumi

import (
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// withPulumi gives the backend to machines that have Pulumi's CLI too.
func (b shared) withPulumi(t *testing.T) shared { return append(harness.PulumiEnv(t), b...) }

func (s stack) startPulumi(args ...string) *harness.Process {
	return harness.Start(s.t, s.Dir, s.Env, harness.Tool(s.t, "pulumi/bin/pulumi"), append(args, "--non-interactive")...)
}

func TestPulumiAndFlotillaTakeTurns(t *testing.T) {
	folder := func(env ...string) func(*testing.T) shared {
		return func(t *testing.T) shared {
			b, _ := folderBackend(t)
			return append(b, env...)
		}
	}
	for name, start := range map[string]func(*testing.T) shared{
		"file":       folder(),
		"s3":         func(t *testing.T) shared { return servers.Moto(t).ForPulumi() },
		"azblob":     func(t *testing.T) shared { return servers.Azurite(t).ForPulumi() },
		"gzip":       folder("PULUMI_DIY_BACKEND_GZIP=true"),
		"zstd":       folder("PULUMI_DIY_BACKEND_ZSTD=true"),
		"old layout": folder("PULUMI_DIY_BACKEND_LEGACY_LAYOUT=true", "PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_ERROR=true"),
	} {
		t.Run(name, func(t *testing.T) {
			if name != "file" && name != "s3" {
				onlyInTheWhole(t)
			}
			t.Parallel()
			takeTurns(t, start(t).withPulumi(t))
		})
	}
}

// takeTurns has each tool work on a machine of its own.
func takeTurns(t *testing.T, b shared) {
	const first = "thing db value=config:word\nthing app value=@db.id\nexport password @db.value\n"
	theirs := b.machine(t, newCloud(t), first+"thing one gate=first")
	theirs.Pulumi("stack", "init", "dev").OK()
	theirs.Pulumi("config", "set", "--secret", "word", "hunter2").OK()
	ours := theirs.colleague(t, b)

	update := theirs.startPulumi("up", "--yes", "--skip-preview", "-m", "by Pulumi")
	theirs.await("one-1")
	ours.up().Exits(1).Says("the stack is currently locked by")
	theirs.write("first", "")
	update.Wait().OK()
	ours.unchanged()
	ours.Flotilla("stack", "output", "--show-secrets", "password").OK().Says("hunter2")
	ours.Flotilla("stack", "history", "--json", "--show-secrets").OK().Says("by Pulumi", `"value": "hunter2"`, `"create": 4`)

	const second = first + "thing two gate=second value=secret:swordfish\nexport more @two.value"
	ours.Flotilla("stack", "tag", "set", "team", "blue").OK()
	update = ours.with(second).Start("up", "--yes", "-m", "by Flotilla")
	ours.await("two-1")
	theirs.with(second).Pulumi("up", "--yes", "--skip-preview").Exits(1).Says("the stack is currently locked by")
	ours.write("second", "")
	update.Wait().OK()
	theirs.Pulumi("preview", "--expect-no-changes").OK()
	theirs.Pulumi("stack", "output", "--show-secrets").OK().Says("hunter2", "swordfish")
	theirs.Pulumi("stack", "history", "--json", "--show-secrets", "--page-size=1").OK().Says("by Flotilla", `"value": "hunter2"`, `"delete": 1`)
	theirs.Pulumi("stack", "ls", "--json", "--tag", "team=blue").OK().Says(`"name": "dev"`, `"resourceCount": 5`)
	theirs.has("app-1", "db-1", "two-1")

	theirs.Pulumi("destroy", "--yes", "--skip-preview").OK()
	theirs.has()
	ours.Flotilla("state", "list").OK().Omits("Thing")
}

func TestPendingCreatesPassBetweenTheTools(t *testing.T) {
	t.Parallel()
	b, _ := folderBackend(t)
	s := b.withPulumi(t).machine(t, newCloud(t), "thing a gate=open")
	s.Flotilla("stack", "init", "dev").OK()
	update := s.startPulumi("up", "--yes", "--skip-preview")
	s.await("a-1")
	update.Kill()
	s.write("open", "")
	s.Flotilla("stack", "unlock").OK()
	s.up().Exits(1).Says("pending", thingURN("a"))
	s.Flotilla("state", "resolve", thingURN("a"), "-id", "a-1").OK()

	s.with("thing a gate=open\nthing b fail=crash").up().Exits(1).Says("pending", thingURN("b"))
	s.with("thing a gate=open").Pulumi("up", "--yes", "--skip-preview").OK().Says(thingURN("b") + ", interrupted while creating")
	s.Flotilla("state", "pending").OK().Says(thingURN("b"))
	s.Pulumi("refresh", "--yes", "--skip-preview", "--clear-pending-creates").OK()
	s.Flotilla("state", "pending").OK().Says("Nothing is pending")
	s.has("a-1", "b-1")
}

func TestBothSidesAreKeptWhenPulumiWroteAfterARunDied(t *testing.T) {
	onlyInTheWhole(t)
	t.Parallel()
	b, _ := folderBackend(t)
	b = append(b.withPulumi(t), "FLOTILLA_TEST_LOCK_SILENCE=2s")
	const program = "thing ours value=secret:hunter2\nthing slow gate=open value=@ours.id"
	s := b.machine(t, newCloud(t), program)
	s.Flotilla("stack", "init", "dev").OK()
	s.killAfter("slow-1")

	other := s.colleague(t, b)
	other.Pulumi("cancel", "--yes").OK()
	other.with("thing theirs").Pulumi("up", "--yes", "--skip-preview").OK()
	other.with(program + "\nthing theirs")
	other.Flotilla("state", "resolve", thingURN("slow"), "-id", "slow-1").OK().Says("The objects of both are kept")
	other.up().OK()
	other.Pulumi("preview", "--expect-no-changes").OK()
	other.has("ours-1", "slow-1", "theirs-1")
}
