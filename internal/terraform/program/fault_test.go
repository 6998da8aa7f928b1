package program_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

const bystander = "resource \"terraform_data\" \"z\" {}\n"

func resolving(address string) job.Input {
	return job.Input{Operation: job.Import, Address: address, ID: "found", Resolve: true}
}

func TestFailureHoldsBackOnlyItsDependents(t *testing.T) {
	w := newWorld(t, bystander+`resource "terraform_data" "a" { count = 2 }
resource "terraform_data" "first" { input = terraform_data.a[0].id }
resource "terraform_data" "second" { input = terraform_data.a[1].id }`)
	w.outcome = ending(engine.Failed, engine.ActionCreate, "terraform_data.a[1]")
	w.refuse(applying, "terraform_data.a[1]: Injected")
	equal(t, w.objects(), "a[0]", "first", "z")
}

func TestPendingCreateIsNeverRepeated(t *testing.T) {
	w := newWorld(t, chain(1, ""))
	w.outcome = ending(engine.Unknown, engine.ActionCreate, "terraform_data.b")
	w.refuse(applying, "Injected")
	w.outcome = nil
	w.write(chain(1, "") + bystander)
	equal(t, w.refuse(applying, "state resolve 'terraform_data.b' -id ID").effects, "create z")
	equal(t, w.refuse(destroying, "terraform_data.b").effects, "delete z")
	w.refuse(job.Input{Operation: job.Import, Address: "terraform_data.b", ID: "found"}, "state resolve")

	w.succeed(resolving("terraform_data.b"))
	w.refuse(resolving("terraform_data.b"), "not pending")
	equal(t, w.succeed(destroying).effects, "delete b", "delete a")
}

func TestPendingReplacementKeepsWhatItReplaces(t *testing.T) {
	const lifecycle = "create_before_destroy = true"
	w := newWorld(t, chain(1, lifecycle))
	w.apply()
	w.write(chain(2, lifecycle))
	w.outcome = ending(engine.Unknown, engine.ActionCreate, "terraform_data.b")
	w.refuse(applying, "Injected")
	w.outcome = nil
	equal(t, w.refuse(applying, "terraform_data.b").effects)
	w.succeed(resolving("terraform_data.b"))
	equal(t, w.objects(), "a", "a deposed", "b", "b deposed", "c")
}

func TestPendingProvisionerIsNeverRepeated(t *testing.T) {
	w := newWorld(t, `resource "terraform_data" "a" {
  provisioner "local-exec" { command = "exit 0" }
}`)
	w.outcome = ending(engine.Unknown, engine.ActionProvision, "terraform_data.a")
	w.refuse(applying, "Injected")
	w.outcome = nil
	equal(t, w.refuse(applying, "provisioner").effects)
	w.succeed(resolving("terraform_data.a"))
	equal(t, w.apply().effects)
}

func TestBatchedCreateIsAdopted(t *testing.T) {
	for _, interrupted := range []bool{false, true} {
		w := newWorld(t, `resource "terraform_data" "a" { input = "wanted" }
output "id" { value = terraform_data.a.id }`)
		w.batched = true
		w.outcome = func(c engine.Call) *engine.Outcome {
			if c.Item == nil {
				if interrupted {
					return ending(engine.Failed, engine.ActionImport, "terraform_data.a")(c)
				}
				return nil
			}
			if !strings.Contains(string(c.Item.Values), "wanted") || c.Scope().Self.GetAttr("input").AsString() != "wanted" {
				t.Errorf("the adapter is offered %s", c.Item.Values)
			}
			return &engine.Outcome{ImportID: "made"}
		}
		if interrupted {
			w.refuse(applying, "Injected")
			w.outcome = nil
			equal(t, w.apply().effects, "update a")
		} else {
			equal(t, w.apply().effects, "create a", "import a")
		}
		if id := string(w.state().Outputs[0].JSON); id != `"made"` || len(w.pending) > 0 {
			t.Errorf("the object has id %s, and %v is pending", id, w.pending)
		}
	}
}

func TestTakeoverAtAnyPoint(t *testing.T) {
	const lifecycle = "create_before_destroy = true"
	want := []string{"create a", "create b", "update c", "delete b", "delete a"}
	for dieAfter := 1; dieAfter <= len(want); dieAfter++ {
		w := newWorld(t, chain(1, lifecycle))
		w.apply()
		w.write(chain(2, lifecycle))
		h := w.newHost(applying)
		h.dieAfter = dieAfter
		h.play()
		h.dieAfter = 0
		w.must(h.play().summary.Diags.Err())
		equal(t, h.effects, want...)
		equal(t, w.objects(), "a", "b", "c")
		if w.succeed(planning).plan().HasChanges() {
			t.Errorf("after a takeover at change %d the plan has changes", dieAfter)
		}
	}
}

func TestNothingIsDeletedForAReplacementThatIsHeldBack(t *testing.T) {
	const config = `resource "terraform_data" "base" { triggers_replace = %d }
resource "terraform_data" "sibling" { triggers_replace = terraform_data.base.id }
resource "terraform_data" "lost" {
  count = %d
  input = terraform_data.base.id
}
resource "terraform_data" "user" { triggers_replace = %s }`
	w := newWorld(t, fmt.Sprintf(config, 1, 0, "1"))
	w.apply()
	w.write(fmt.Sprintf(config, 1, 1, "1"))
	w.outcome = ending(engine.Unknown, engine.ActionCreate, "terraform_data.lost[0]")
	w.refuse(applying, "Injected")
	w.outcome = nil
	w.write(fmt.Sprintf(config, 2, 1, "terraform_data.lost[0].id") + "\n" + bystander)
	equal(t, w.refuse(applying, "terraform_data.lost[0]").effects, "create z")
}

func TestPendingCreateIsNotRepeatedUnderANewAddress(t *testing.T) {
	for name, edited := range map[string]string{
		"moved block": "resource \"terraform_data\" \"b\" {}\nmoved {\n  from = terraform_data.a\n  to = terraform_data.b\n}",
		"new count":   `resource "terraform_data" "a" { count = 1 }`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, `resource "terraform_data" "a" {}`)
			w.outcome = ending(engine.Unknown, engine.ActionCreate, "terraform_data.a")
			w.refuse(applying, "Injected")
			w.outcome = nil
			w.write(bystander + edited)
			equal(t, w.refuse(applying, "state resolve 'terraform_data.a'").effects, "create z")
		})
	}
}
