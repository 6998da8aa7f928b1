package job

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// EstateLanguage is the engine.Request.Language of a run on several stacks.
const EstateLanguage = "terraform-estate"

// Estate is the engine.Request.Input of such a run.
type Estate struct {
	// Operation is Validate, Plan or Apply.
	Operation Operation `msgpack:"operation"`
	Mode      plan.Mode `msgpack:"mode,omitempty"`
	// Width bounds the stacks that are worked on at once.
	Width  int     `msgpack:"width"`
	Stacks []Stack `msgpack:"stacks"`
	// Places gives the folder of the stack that each remotestate.Place leads to.
	Places map[string]string `msgpack:"places,omitempty"`
	// Outside gives the fleet's names for the places whose stacks are no part of the run.
	Outside map[string]string `msgpack:"outside,omitempty"`
	// Saved says that the run carries out the stacks' saved plans, and makes no others.
	Saved bool `msgpack:"saved,omitempty"`
}

// Stack is one stack of an estate.
type Stack struct {
	Folder string `msgpack:"folder"`
	Input  *Input `msgpack:"input"`
	// Needs lists the folders of the stacks that are known to go first.
	Needs []string `msgpack:"needs,omitempty"`
	// Looks says that its plan may depend on more of those than their outputs, as a data
	// source's does. After says that the policy names some of them.
	Looks bool `msgpack:"looks,omitempty"`
	After bool `msgpack:"after,omitempty"`
	// Policy tells apart the stacks whose providers may run in other surroundings.
	Policy [sha256.Size]byte `msgpack:"policy"`
	// Saved is the report of the plan that was saved.
	Saved *Report `msgpack:"saved,omitempty"`
}

// Status is how far a stack has come.
type Status string

// The statuses. A stack that validates is Planned.
const (
	Planned Status = "planned"
	// Waiting is that of a stack which can be planned only when others have been applied.
	Waiting Status = "waiting"
	// Held is that of a stack which is left alone since another has failed.
	Held    Status = "held"
	Failed  Status = "failed"
	Applied Status = "applied"
)

// Report says how one stack's plan or apply went.
type Report struct {
	Folder string    `msgpack:"folder"`
	Status Status    `msgpack:"status"`
	Diags  diag.List `msgpack:"diags,omitempty"`
	// Because explains Waiting and Held.
	Because string `msgpack:"because,omitempty"`
	// Needs is Stack.Needs, with what has shown only in the run.
	Needs []string `msgpack:"needs,omitempty"`

	// Plan is for plan.Decode. Provisional says that it rests on what other stacks
	// are yet to do, and is made again when they have.
	Plan        []byte `msgpack:"plan,omitempty"`
	Provisional bool   `msgpack:"provisional,omitempty"`

	// Done counts what an apply completed, and Outputs has the records of those that it left.
	Done    plan.Counts       `msgpack:"done,omitempty"`
	Outputs map[string][]byte `msgpack:"outputs,omitempty"`
}

// News is what an estate's program sends with Host.Show. One field is set.
type News struct {
	Report *Report `msgpack:"report,omitempty"`
	// Review says that all the plans have come that can be made now.
	Review bool `msgpack:"review,omitempty"`
}

// packedEstate has each file once, however many stacks use it. In the bundles, its digest stands for it.
type packedEstate struct {
	Estate Estate            `msgpack:"estate"`
	Files  map[string][]byte `msgpack:"files"`
}

// Encode gives the estate as bytes.
func (e *Estate) Encode() []byte {
	files := map[string][]byte{}
	packed := e.withFiles(func(data []byte) []byte {
		digest := sha256.Sum256(data)
		files[string(digest[:])] = data
		return digest[:]
	})
	return encode(packedEstate{packed, files})
}

// DecodeEstate undoes Estate.Encode.
func DecodeEstate(data []byte) (*Estate, error) {
	packed, err := decode[packedEstate](data, "run's input")
	e := packed.Estate.withFiles(func(digest []byte) []byte { return packed.Files[string(digest)] })
	return &e, err
}

// withFiles gives a copy in which the content of each configuration file is replaced.
func (e Estate) withFiles(replace func([]byte) []byte) Estate {
	e.Stacks = slices.Clone(e.Stacks)
	for i, s := range e.Stacks {
		if s.Input == nil {
			continue
		}
		in := *s.Input
		in.Bundle.Dirs = map[string][]config.File{}
		for dir, files := range s.Input.Bundle.Dirs {
			files = slices.Clone(files)
			for j := range files {
				files[j].Data = replace(files[j].Data)
			}
			in.Bundle.Dirs[dir] = files
		}
		e.Stacks[i].Input = &in
	}
	return e
}

// Ephemeral gives the engine.Request.Ephemeral of the run, which is nil if no stack has any.
func (e *Estate) Ephemeral() []byte {
	byFolder := map[string][]byte{}
	for _, s := range e.Stacks {
		if len(s.Input.Ephemeral) > 0 {
			byFolder[s.Folder] = s.Input.Ephemeral
		}
	}
	if len(byFolder) == 0 {
		return nil
	}
	return encode(byFolder)
}

// SetEphemeral undoes Ephemeral.
func (e *Estate) SetEphemeral(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	byFolder, err := decode[map[string][]byte](data, "run's ephemeral variables")
	for _, s := range e.Stacks {
		s.Input.Ephemeral = byFolder[s.Folder]
	}
	return err
}

// Encode gives the news as bytes.
func (n News) Encode() []byte { return encode(n) }

// DecodeNews undoes News.Encode.
func DecodeNews(data []byte) (News, error) { return decode[News](data, "run's message") }

// Cycle gives folders of which each needs the next, from one back to itself, or nil if there are none.
func Cycle(from string, needs func(folder string) []string) []string {
	seen := map[string]bool{}
	var search func(way []string) []string
	search = func(way []string) []string {
		for _, next := range needs(way[len(way)-1]) {
			if next == from {
				return append(way, from)
			}
			if seen[next] {
				continue
			}
			seen[next] = true
			if cycle := search(append(way, next)); cycle != nil {
				return cycle
			}
		}
		return nil
	}
	return search([]string{from})
}

// CycleError is the error for what Cycle has found.
func CycleError(cycle []string) diag.List {
	return diag.Errorf("The stacks need each other", "Each of these reads the state of the next, or names it in \"after\", so none can go first:\n\n  %s",
		strings.Join(cycle, " -> "))
}
