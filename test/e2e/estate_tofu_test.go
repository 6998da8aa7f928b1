//go:build realtools

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func (e *estate) tofuFindsNoChange(folder string) {
	e.t.Helper()
	e.Tofu("-chdir="+folder, "plan", "-detailed-exitcode").OK()
}

func TestOpenTofuFindsNoChangeInAChainThatWasAppliedAsOne(t *testing.T) {
	eachEstate(t, func(t *testing.T, e *estate) { chainOfThree(t, e, e.tofuFindsNoChange) }, inFiles, inBucket)
}

// sketch is a generated stack. It reads only stacks that come before it in its list.
type sketch struct {
	folder string
	// image replaces its first object, value updates it, and size is how many its readers make.
	image, value, size int
	uses               []use
}

// use is an object, or several, that a stack makes from another's outputs.
type use struct {
	folder, arguments string
}

// uses holds their arguments, where UP stands for the outputs.
var uses = []string{
	"parent = UP.id",
	"value = UP.id",
	"parent = UP.value",
	"secret = UP.token",
	"tags = UP.tags",
	"parent = UP.last",
	"count = UP.size\nparent = UP.id",
	// These have to wait.
	"count = length(UP.value) - 1",
	"count = endswith(UP.id, \"-1\") ? 1 : 2",
}

func (s *sketch) edit(random *rand.Rand, before []*sketch) {
	switch choice := random.IntN(6); {
	case choice == 0:
		s.value++
	case choice == 1:
		s.size = random.IntN(3)
	case choice == 2 && len(s.uses) > 0:
		s.uses = s.uses[1:]
	case choice == 3 && len(before) > 0:
		s.use(random, before)
	default:
		s.image++
	}
}

func (s *sketch) use(random *rand.Rand, before []*sketch) {
	s.uses = append(s.uses, use{before[random.IntN(len(before))].folder, uses[random.IntN(len(uses))]})
}

func (s *sketch) writeTo(e *estate) {
	var text strings.Builder
	fmt.Fprintf(&text, "resource \"sim_thing\" \"first\" {\nname = %q\nimage = \"i%d\"\nvalue = \"v%d\"\n}\n", s.folder, s.image, s.value)
	last := "sim_thing.first.id"
	read := map[string]bool{}
	for i, u := range s.uses {
		if !read[u.folder] {
			text.WriteString(e.reads(u.folder))
		}
		read[u.folder] = true
		name := fmt.Sprintf("%s_%d", s.folder, i)
		if strings.HasPrefix(u.arguments, "count") {
			name += "_${count.index}"
		} else {
			last = fmt.Sprintf("sim_thing.r%d.id", i)
		}
		arguments := strings.ReplaceAll(u.arguments, "UP", "data.terraform_remote_state."+u.folder+".outputs")
		fmt.Fprintf(&text, "resource \"sim_thing\" \"r%d\" {\nname = \"%s\"\n%s\n}\n", i, name, arguments)
	}
	fmt.Fprintf(&text, `
output "id" { value = sim_thing.first.id }
output "value" { value = sim_thing.first.output }
output "tags" { value = { of = sim_thing.first.id, known = sim_thing.first.name } }
output "size" { value = %d }
output "last" { value = %s }
output "token" {
  value     = sim_thing.first.token
  sensitive = true
}`, s.size, last)
	e.stack(s.folder, text.String())
}

// outcome gives the cloud's objects, and each stack's outputs and instances.
func (e *estate) outcome(sketches []*sketch) string {
	var lines []string
	for _, o := range e.cloud.Objects() {
		lines = append(lines, fmt.Sprintf("%+v", o))
	}
	slices.Sort(lines)
	for _, s := range sketches {
		var state struct {
			Outputs   map[string]any
			Resources []struct {
				Mode, Name string
				Instances  []struct {
					Attributes struct {
						ID      string
						Outputs struct{ Value any }
					}
				}
			}
		}
		must(e.t, json.Unmarshal([]byte(e.stored(s.folder)), &state))
		lines = append(lines, fmt.Sprint(s.folder, state))
	}
	return strings.Join(lines, "\n")
}

// applyThroughTakeover has another coordinator take the run over during the change of that number.
func (e *estate) applyThroughTakeover(changes int) {
	held := e.cloud.Hold(simcloud.Match{})
	apply := e.Start("apply", "-all", "-auto-approve")
	for range changes - 1 {
		held.Wait(e.t, 1)
		held.Step(1)
	}
	held.Wait(e.t, 1)
	handOver(e.fleet)
	held.Release()
	apply.Wait().OK()
}

func TestGeneratedEstatesEndAsUnderOpenTofuStackByStack(t *testing.T) {
	t.Parallel()
	eachEstateSeed(t, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		var sketches []*sketch
		// The folders' names say nothing of their order.
		for i, number := range random.Perm(4) {
			s := &sketch{folder: fmt.Sprint("s", number), size: 1}
			for range min(i, 1) * (1 + random.IntN(3)) {
				s.use(random, sketches)
			}
			sketches = append(sketches, s)
		}
		judge, alone, farmed := emptyEstate(t, inFiles), emptyEstate(t, inFiles), emptyEstate(t, bucketFarm)
		for round := range 3 {
			for _, s := range sketches {
				for _, e := range []*estate{judge, alone, farmed} {
					s.writeTo(e)
				}
			}
			if round == 0 {
				for _, e := range []*estate{judge, alone, farmed} {
					e.ready()
				}
			}
			before := len(judge.cloud.Ledger().Matching(simcloud.Match{}))
			for _, s := range sketches {
				judge.Tofu("-chdir="+s.folder, "apply", "-auto-approve").OK()
			}
			alone.apply().OK()
			if changes := len(judge.cloud.Ledger().Matching(simcloud.Match{})) - before; changes > 0 {
				farmed.applyThroughTakeover(1 + random.IntN(changes))
			} else {
				farmed.apply().OK()
			}
			want := judge.outcome(sketches)
			for name, e := range map[string]*estate{inFiles: alone, bucketFarm: farmed} {
				if got := e.outcome(sketches); got != want {
					t.Fatalf("in round %d, %s ends with\n%s\n\nand OpenTofu with\n%s", round, name, got, want)
				}
			}
			for range 3 {
				i := random.IntN(len(sketches))
				sketches[i].edit(random, sketches[:i])
			}
		}
		for _, e := range []*estate{alone, farmed} {
			e.Flotilla("destroy", "-all", "-auto-approve").OK()
			e.has()
		}
	})
}
