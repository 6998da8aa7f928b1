package policy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

var creates = simcloud.Match{Op: simcloud.Create}

// quickly shortens what an embedded run waits after a lost call or a lost runner.
var quickly = []string{"FLOTILLA_QUARANTINE=200ms", "FLOTILLA_TEST_LOCK_SILENCE=4s"}

func findRule(types, id string) string {
	return fmt.Sprintf("find \"by_name\" {\n types = [%q]\n id = %s\n}\n", types, id)
}

const byName = `"name=${self.name}"`

func crashOnce(cloud *simcloud.Cloud, mode simcloud.Mode, name string) {
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: name}, Mode: mode, Times: 1})
}

// wantSettled requires so many objects, each made once, and an empty plan.
func wantSettled(t *testing.T, cloud *simcloud.Cloud, p *harness.Project, objects int) {
	t.Helper()
	p.Flotilla("plan", "-detailed-exitcode").OK().Omits("pending")
	expect(t, cloud, "objects", len(cloud.Objects()), objects)
	expect(t, cloud, "names made twice", len(cloud.Ledger().MadeTwice()), 0)
}

func wantUntouched(t *testing.T, cloud *simcloud.Cloud, p *harness.Project, id string) {
	t.Helper()
	p.Flotilla("state", "pull").OK().Omits(id)
	changed := cloud.Ledger().Matching(changes).Where(func(c simcloud.Call) bool { return c.ID == id })
	expect(t, cloud, "changes of the stranger's object", len(changed), 0)
}

// killAmid kills an apply when the cloud has made the objects of some creates, and
// has yet to answer them.
func killAmid(t *testing.T, cloud *simcloud.Cloud, p *harness.Project, n int) {
	t.Helper()
	hold := cloud.HoldAnswer(creates)
	apply := p.Start("apply", "-auto-approve")
	hold.Wait(t, n)
	apply.Kill()
	hold.Release()
}

func TestAWorkerIsKilledAmidThirtyCreates(t *testing.T) {
	t.Parallel()
	for _, stranger := range []bool{false, true} {
		t.Run(fmt.Sprint("stranger=", stranger), func(t *testing.T) {
			t.Parallel()
			cloud := simcloud.Start(t)
			fleet := harness.StartFleet(t, harness.FleetOptions{Workers: 2, Lease: 3 * time.Second, Quarantine: time.Second, Env: []string{cloud.Env()}})
			p := project(t, cloud, things("sim_named", "made", "null", 20)+things("sim_named", "unmade", "null", 10), `stack = "s"`, fleet.Env())
			theirs := ""
			if stranger {
				theirs = cloud.Put(simcloud.Object{Type: "sim_named", Name: "unmade-3"})
			}
			made := cloud.HoldAnswer(simcloud.Match{Op: simcloud.Create, Name: "made-*"})
			unmade := cloud.Hold(simcloud.Match{Op: simcloud.Create, Name: "unmade-*"})
			cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Create, Name: "unmade-*"}, Mode: simcloud.Refuse, Times: 10})
			apply := p.Start("apply", "-auto-approve", "-parallelism=30")
			made.Wait(t, 20)
			held := unmade.Wait(t, 10)
			fleet.Worker(held[0].PPID).Kill()
			made.Release()
			unmade.Release()
			if !stranger {
				apply.Wait().OK().Says("30 added")
				wantSettled(t, cloud, p, 30)
				return
			}
			apply.Wait().Exits(1).Says("1 pending create", "sim_named.unmade[3]")
			p.Flotilla("apply", "-auto-approve").Exits(1).Says("1 pending create")
			wantUntouched(t, cloud, p, theirs)
			expect(t, cloud, "resources", len(p.Flotilla("state", "list").OK().Lines()), 29)
			expect(t, cloud, "objects", len(cloud.Objects()), 30)
		})
	}
}

func TestAStrangersObjectIsLeftAloneByAnOrdinaryCreate(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	theirs := cloud.Put(simcloud.Object{Type: "sim_named", Name: "a-0"})
	cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Read, Name: "a-1"}, Mode: simcloud.Refuse, Message: "forbidden"})
	p := project(t, cloud, things("sim_named", "a", "null", 2), "")
	p.Flotilla("apply", "-auto-approve").OK().Says("2 added").Omits("forbidden", "exists", "Warning")
	wantUntouched(t, cloud, p, theirs)
}

// It arrives after the plan, while the create waits for its permit.
func TestAStrangerWhoComesJustBeforeTheCreateIsSeen(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, things("sim_named", "a", "null", 2), limit("one", "sim_named", `"k"`, 1), quickly...)
	hold := cloud.Hold(creates)
	apply := p.Start("apply", "-auto-approve")
	waiting := map[string]string{"a-0": "a-1", "a-1": "a-0"}[hold.Wait(t, 1)[0].Name]
	theirs := cloud.Put(simcloud.Object{Type: "sim_named", Name: waiting})
	crashOnce(cloud, simcloud.CrashBefore, waiting)
	hold.Release()
	apply.Wait().Exits(1).Says("1 pending create")
	wantUntouched(t, cloud, p, theirs)
}

const provisioned = `
resource "%s" "a" {
  name  = "a"
  image = "one"
  provisioner "local-exec" { command = "echo ${self.id} >>ran" }
  lifecycle { create_before_destroy = true }
}
resource "sim_thing" "b" {
  name  = "b"
  value = %[1]s.a.id
}
`

func TestALostCreateIsFinished(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(t *testing.T, cloud *simcloud.Cloud, p *harness.Project, name string){
		"crash after": func(_ *testing.T, cloud *simcloud.Cloud, _ *harness.Project, name string) {
			crashOnce(cloud, simcloud.CrashAfter, name)
		},
		"crash before": func(_ *testing.T, cloud *simcloud.Cloud, _ *harness.Project, name string) {
			crashOnce(cloud, simcloud.CrashBefore, name)
		},
		"next run": func(t *testing.T, cloud *simcloud.Cloud, p *harness.Project, _ string) { killAmid(t, cloud, p, 1) },
	} {
		for typ, policy := range map[string]string{"sim_named": "", "simsdk_thing": findRule("simsdk_thing", byName)} {
			t.Run(name+"/"+typ, func(t *testing.T) {
				t.Parallel()
				cloud := simcloud.Start(t)
				p := project(t, cloud, fmt.Sprintf(provisioned, typ), policy, quickly...)
				lose(t, cloud, p, "a")
				p.Flotilla("apply", "-auto-approve").OK()

				// The replacement takes the place of the old object, which is then deleted.
				p.Edit("main.tf", `name  = "a"`, `name  = "c"`)
				lose(t, cloud, p, "c")
				p.Flotilla("apply", "-auto-approve").OK().Says("1 destroyed")
				wantSettled(t, cloud, p, 2)
				if ran := p.Read("ran"); ran != "a-1\nc-1\n" {
					t.Errorf("the provisioner ran for %q", ran)
				}
			})
		}
	}
}

func TestWhatCannotBeKnownStaysPending(t *testing.T) {
	t.Parallel()
	const one = "resource \"sim_named\" \"a\" { name = \"a\" }\n"
	const follower = "resource \"%s\" \"b\" {\n name = \"%s\"\n depends_on = [%[1]s.a]\n}\n"
	for name, c := range map[string]struct {
		config, policy, lost, says string
		prepare                    func(*simcloud.Cloud, *harness.Project)
	}{
		"the first look fails": {config: one, lost: "a", prepare: func(cloud *simcloud.Cloud, _ *harness.Project) {
			cloud.Inject(simcloud.Fault{Match: simcloud.Match{Op: simcloud.Read}, Mode: simcloud.Refuse, Times: 1})
		}},
		"looking is switched off": {config: one, lost: "a", policy: findRule("sim_named", "null")},
		"the name is a secret":    {config: strings.Replace(one, `= "a"`, `= sensitive("a")`, 1), lost: "a"},
		"a replacement has the same name": {config: "resource \"sim_named\" \"a\" {\n name = \"a\"\n image = \"one\"\n lifecycle { create_before_destroy = true }\n}\n", lost: "a",
			prepare: func(_ *simcloud.Cloud, p *harness.Project) {
				p.Flotilla("apply", "-auto-approve").OK()
				p.Edit("main.tf", "one", "two")
			}},
		"the rule finds nothing": {config: strings.Replace(one, "named", "thing", 1) + fmt.Sprintf(follower, "sim_thing", "b"), lost: "b",
			policy: findRule("sim_thing", `"wrong/${self.name}"`), says: "should exist"},
		"the rule finds nothing that an earlier run made": {config: strings.Replace(one, "named", "thing", 1), lost: "b",
			policy: findRule("sim_thing", `"wrong/${self.name}"`), says: "should exist",
			prepare: func(_ *simcloud.Cloud, p *harness.Project) {
				p.Flotilla("apply", "-auto-approve").OK()
				p.Write("more.tf", fmt.Sprintf(follower, "sim_thing", "b"))
			}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud := simcloud.Start(t)
			p := project(t, cloud, c.config, c.policy, quickly...)
			if c.prepare != nil {
				c.prepare(cloud, p)
			}
			crashOnce(cloud, simcloud.CrashAfter, c.lost)
			p.Flotilla("apply", "-auto-approve").Exits(1).Says("1 pending create", c.says)
			before := len(cloud.Ledger().Matching(changes))
			p.Flotilla("apply", "-auto-approve").Exits(1).Says("1 pending create", c.says)
			expect(t, cloud, "changes", len(cloud.Ledger().Matching(changes)), before)
		})
	}
}

func TestOneObjectIsNotAdoptedForTwoInstances(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, "resource \"sim_named\" \"twin\" {\n count = 2\n name = \"twin\"\n}\n", "", quickly...)
	hold := cloud.Hold(creates)
	apply := p.Start("apply", "-auto-approve")
	hold.Wait(t, 2)
	hold.Step(1)
	apply.WaitFor("twin-1")
	crashOnce(cloud, simcloud.CrashBefore, "twin")
	hold.Release()
	apply.Wait().Exits(1).Says("1 pending create", "may be that of")
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("1 pending create", "may be that of")
	expect(t, cloud, "resources", len(p.Flotilla("state", "list").OK().Lines()), 1)
}

func TestTheNextRunLooksOnlyWhereTheCreateWent(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, "provider \"sim\" { region = \"east\" }\n"+things("sim_named", "a", "null", 2), "", quickly...)
	killAmid(t, cloud, p, 2)
	cloud.Remove("a-1-1")
	p.Edit("main.tf", "east", "west")
	p.Flotilla("apply", "-auto-approve").Exits(1).Says("configured otherwise")
	p.Edit("main.tf", "west", "east")
	p.Flotilla("destroy", "-auto-approve").OK().Says("1 destroyed")
	p.Flotilla("state", "pending").OK().Says("Nothing is pending")
	expect(t, cloud, "objects", len(cloud.Objects()), 0)
}

func TestTheRunThatTakesOverALockFindsTheLostRunnersObjects(t *testing.T) {
	t.Parallel()
	cloud, bucket := simcloud.Start(t), servers.S3(t)
	config := bucket.Block() + things("sim_named", "a", "null", 14)
	env := append(bucket.Env, quickly...)
	first, second := project(t, cloud, config, "", env...), project(t, cloud, config, "", env...)
	killAmid(t, cloud, first, 10)
	second.Flotilla("apply", "-auto-approve", "-lock-timeout=2m").OK().Says("Took over", "10 imported, 4 added")
	wantSettled(t, cloud, second, 14)
}

// The lock is forced at once, while the cloud has yet to make what the dead runner asked for.
func TestAForcedLockDoesNotHurryTheLook(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3": servers.S3, "http": servers.HTTP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud, bucket := simcloud.Start(t), start(t)
			config := bucket.Block() + things("sim_named", "a", "null", 2)
			env := append(bucket.Env, "FLOTILLA_TEST_LOCK_SILENCE=10s")
			first, second := project(t, cloud, config, "", env...), project(t, cloud, config, "", env...)
			hold := cloud.Hold(creates)
			killed := first.Start("apply", "-auto-approve")
			hold.Wait(t, 2)
			lock := regexp.MustCompile(`\bID: +(\S+)`).FindStringSubmatch(second.Flotilla("plan").Exits(1).Stderr)
			killed.Kill()
			second.Flotilla("force-unlock", "-force", lock[1]).OK()

			apply := second.Start("apply", "-auto-approve")
			apply.WaitFor("Waiting for the creates")
			hold.Release()
			apply.Wait().OK().Says("2 imported, 0 added")
			wantSettled(t, cloud, second, 2)
		})
	}
}

func TestAStateFileBringsWhatIsNeededToLook(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	config := things("sim_named", "a", "null", 2)
	// There is no quarantine, so the file says at once that the calls have ended.
	first := project(t, cloud, config, "")
	killAmid(t, cloud, first, 2)
	second := project(t, cloud, config, "")
	second.Write("terraform.tfstate", first.Flotilla("state", "pull").OK().Stdout)
	second.Flotilla("apply", "-auto-approve").OK().Says("2 imported")
	wantSettled(t, cloud, second, 2)
}

func TestStatePendingShowsThePlannedValuesButNoSecret(t *testing.T) {
	t.Parallel()
	cloud := simcloud.Start(t)
	p := project(t, cloud, `
variable "password" { ephemeral = true }
provider "sim" { token = "planted-token" }
resource "sim_thing" "a" {
  name   = "a"
  value  = sensitive("planted-value")
  secret = "planted-secret"
  tags   = { team = "net" }
  disk   = { gb = 20, key = "planted-key" }
}
resource "sim_vault" "b" {
  name     = "b"
  password = var.password
}
`, findRule("sim_*", `"name=${self.name}${provider.token}"`), append(quickly, "TF_VAR_password=planted-password")...)
	killAmid(t, cloud, p, 2)
	p.Flotilla("state", "pending").OK().Omits("planted").Says(
		`name = "a"`, `tags = {"team":"net"}`, `disk = {"gb":20,"key":"(sensitive value)","kind":"ssd"}`, `secret = "(sensitive value)"`,
		"Since:", "Worker:", "flotilla state resolve 'sim_vault.b' -id ID")
	p.Flotilla("state", "pending", "-json").OK().Says(`"values"`).Omits("planted")
	p.Flotilla("state", "pull").OK().Says("sim_vault.b").Omits("planted")
}
