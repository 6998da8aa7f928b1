package simulation

import (
	"fmt"
	"math/rand/v2"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// The types of what a generated Pulumi program declares.
const (
	serverType    = "cloud:index:Server"
	diskType      = "cloud:index:Disk"
	componentType = "cloud:index:Component"
	groupType     = "project:index:Group"
	lookupToken   = "cloud:index:lookup"
)

// pulumiProject is a generated program.
type pulumiProject struct {
	declarations []*declaration
	// components finds the remote ones by name.
	components map[string]*declaration
	inputs     [rounds]task.Input
}

// declaration is a statement of the user's code: a resource, or a call of a function.
type declaration struct {
	name, typ string
	// versions goes by round.
	versions [rounds]version
	// valueFrom and imageFrom are earlier siblings, whose outputs it waits for.
	valueFrom, imageFrom []*declaration
	deleteFirst          bool
	children             []*declaration
	// awaits says that a component returns only when its first child is made. It never
	// waits for the others.
	awaits bool
}

// version is a declaration in one round. Another value updates it, and another image replaces it.
type version struct {
	absent       bool
	value, image int
}

type pulumiGenerator struct {
	*rand.Rand
	project *pulumiProject
	names   int
}

func newPulumiProject(seed uint64) project {
	p := &pulumiProject{components: map[string]*declaration{}}
	g := &pulumiGenerator{Rand: rand.New(rand.NewPCG(seed, 4)), project: p}
	p.declarations = g.declare(3+g.IntN(2), 0)
	for round := range p.inputs {
		p.inputs[round] = task.Input{
			Project:   task.Project{Name: "project", Stack: "dev", Organization: "organization", Runtime: task.Runtime{Name: "go"}},
			Operation: task.Up, SkipPreview: g.IntN(6) == 0, RefreshFirst: g.IntN(4) == 0,
		}
	}
	if g.IntN(8) == 0 {
		p.inputs[1].Operation = task.Destroy
	}
	return p
}

func (g *pulumiGenerator) declare(count, depth int) (siblings []*declaration) {
	types := []string{serverType, serverType, serverType, diskType, lookupToken, componentType, componentType, groupType}
	for range count {
		// Only what has no children is left.
		if depth == 2 || g.names >= 6 {
			types = types[:5]
		}
		g.names++
		d := &declaration{
			name: fmt.Sprintf("%c%02d", "ns"[g.IntN(2)], g.names), typ: types[g.IntN(len(types))],
			valueFrom: g.some(siblings, 60), imageFrom: g.some(siblings, 35), deleteFirst: g.IntN(3) == 0, awaits: g.IntN(2) == 0,
		}
		switch g.IntN(8) {
		case 0:
			d.versions[0].absent = true
		case 1:
			d.versions[1].absent = true
		case 2, 3:
			d.versions[1].value++
		case 4, 5:
			d.versions[1].image++
		}
		if d.typ == componentType || d.typ == groupType {
			d.children = g.declare(2+g.IntN(2), depth+1)
			g.project.components[d.name] = d
		}
		siblings = append(siblings, d)
	}
	return siblings
}

func (g *pulumiGenerator) some(from []*declaration, percent int) (picked []*declaration) {
	for ; len(from) > 0 && g.IntN(100) < percent; percent /= 3 {
		picked = append(picked, from[g.IntN(len(from))])
	}
	return picked
}

func (p *pulumiProject) request(round int) engine.Request {
	return engine.Request{Language: task.Language, Input: task.Encode(p.inputs[round])}
}

func (p *pulumiProject) existing() []*object    { return nil }
func (p *pulumiProject) mayForget(*object) bool { return false }

func (p *pulumiProject) ids(records map[string][]byte) (ids []string) {
	for _, r := range must(record.Load(records)).Resources {
		ids = append(ids, r.ID)
	}
	return ids
}

func (p *pulumiProject) comparable(data []byte) string {
	r := must(record.Decode[record.Resource](data))
	r.Created = ""
	r.Modified = ""
	// This digest of a component's inputs may hide a value from outside.
	r.Construction = fmt.Sprint(r.Construction != "")
	return fmt.Sprintf("%+v", *r)
}
