package program_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/program"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// recorder is a host whose run may be taken over.
type recorder struct {
	*host
	values map[string][]byte
}

func (r recorder) Run() engine.Run {
	run := r.host.Run()
	run.Resumable = true
	return run
}

func (r recorder) Record(key string, take func() []byte) []byte {
	if r.values[key] == nil {
		r.values[key] = take()
	}
	return r.values[key]
}

// applyRecording applies a configuration to an empty stack, and returns the record
// of its output "all".
// If backwards, each callback overtakes those that were due before it.
func applyRecording(t *testing.T, files string, values map[string][]byte, backwards bool) []byte {
	w := newWorld(t, files)
	h := w.newHost(job.Input{Operation: job.Apply})
	h.seats = map[string]engine.Seat{}
	program.Run(recorder{host: h, values: values})
	for len(h.queue) > 0 {
		i := 0
		if backwards {
			i = len(h.queue) - 1
		}
		next := h.queue[i]
		h.queue = slices.Delete(h.queue, i, i+1)
		next()
	}
	w.must(h.summary.Diags.Err())
	return w.records[tfstate.OutputKey("all")]
}

func TestRecordedValuesDoNotDependOnTheOrderOfCalls(t *testing.T) {
	const files = `
module "m" {
  source   = "./m"
  for_each = toset(["a", "b"])
  given    = uuid()
}
output "all" { value = module.m }
-- m/main.tf --
variable "given" {}
resource "terraform_data" "first" { count = 3 }
resource "terraform_data" "second" {
  count            = 3
  input            = [terraform_data.first[0].input, file("note.txt"), uuid(), uuid(), var.given]
  triggers_replace = [uuid(), templatefile("note.txt", {})]
}
output "values" { value = [for r in terraform_data.second : [r.input, r.triggers_replace]] }
-- note.txt --
${uuid()}
`
	values := map[string][]byte{}
	first := applyRecording(t, files, values, false)
	keys := slices.Sorted(maps.Keys(values))
	// Each module instance has its argument, the file twice, and four UUIDs in each of three instances.
	if want := 2 * (1 + 2 + 4*3); len(keys) != want {
		t.Fatalf("want %d values, got %d: %q", want, len(keys), keys)
	}
	// HCL takes a block's arguments in a random order.
	for range 5 {
		again := applyRecording(t, files, values, true)
		equal(t, slices.Sorted(maps.Keys(values)), keys...)
		if len(first) == 0 || !bytes.Equal(first, again) {
			t.Fatalf("the output was\n%q\nand is replayed as\n%q", first, again)
		}
	}
}

func TestNothingMadeFromAnEphemeralValueIsRecorded(t *testing.T) {
	values := map[string][]byte{}
	applyRecording(t, `
variable "secret" {
  ephemeral = true
  default   = "secret.txt"
}
locals {
  made = [bcrypt(var.secret, 4), file(var.secret), templatefile("hash.tpl", { word = var.secret }), uuid()]
  looped = [for name in split(",", var.secret) : [bcrypt(name, 4), file(name)]]
}
resource "terraform_data" "a" {
  lifecycle {
    precondition {
      condition     = length(local.made) + length(local.looped) == 5
      error_message = "They must be evaluated."
    }
  }
}
-- secret.txt --
hidden
-- hash.tpl --
${bcrypt(word, 4)}
`, values, false)
	for key := range values {
		if len(values) != 1 || key[:4] != "uuid" {
			t.Errorf("%s was recorded", key)
		}
	}
	if len(values) == 0 {
		t.Error("the UUID beside the ephemeral values was not recorded")
	}
}
