package program

import (
	"cmp"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// importer takes objects into the stack without running the program.
type importer struct {
	*stepper
	// root is the parent of those that name none.
	root string
	// waiting has, by the URN of each that is under way, the children that wait for it.
	waiting         map[string][]func()
	storedProviders []*object
}

func (s *stepper) importAll(all []task.Adoption, then func()) {
	im := &importer{stepper: s, root: s.stack.project.Root(), waiting: map[string][]func(){}}
	for _, o := range s.stack.objects {
		if o.Replaced != "" {
			continue
		}
		s.work.events.untouched(o)
		if o.IsProvider() {
			im.storedProviders = append(im.storedProviders, o)
		}
	}
	if root := s.stack.stored.Root; root != nil {
		im.root = root.URN
		im.start(all, then)
		return
	}
	root := &node{res: &record.Resource{URN: im.root}, op: task.OpCreate}
	s.work.events.open(root, root.op, task.Diff{})
	s.work.commit("import-root", engine.Edit{Writes: []engine.Write{root.res.Put()}}, func() {
		s.work.events.close(root)
		im.start(all, then)
	})
}

// start checks all before it takes any.
func (im *importer) start(all []task.Adoption, then func()) {
	var ready []func()
	done := join(then)
	for _, a := range all {
		res := &record.Resource{URN: im.stack.urnOf(a.Parent, a.Type, a.Name), Custom: !a.Component, Protect: a.Protect, Parent: cmp.Or(a.Parent, im.root)}
		if old := im.stack.live(res.URN); old != nil && cmp.Or(old.ImportID, old.ID) == a.ID {
			continue
		}
		im.check(res, a)
		im.waiting[res.URN] = nil
		taken := done.add()
		take := func() { im.take(res, a, taken) }
		if children, underWay := im.waiting[res.Parent]; underWay {
			im.waiting[res.Parent] = append(children, take)
		} else {
			ready = append(ready, take)
		}
	}
	if im.work.halted {
		return
	}
	for _, take := range ready {
		take()
	}
	done.close()
}

func (im *importer) check(res *record.Resource, a task.Adoption) {
	_, pending := im.stack.pending[res.URN]
	_, twice := im.waiting[res.URN]
	_, parentComes := im.waiting[res.Parent]
	switch provider := im.stack.live(a.Provider); {
	case pending || im.stack.live(res.URN) != nil:
		im.work.failf(res.URN, "The stack already has this resource", "Choose another name; or, if its create is pending, use `flotilla state resolve`.")
	case twice:
		im.work.fail(sameURN(res.URN))
	case res.Parent != im.root && !parentComes && im.stack.live(res.Parent) == nil:
		im.work.failf(res.URN, "A parent is missing", "The stack has no %s.", res.Parent)
	case a.Provider != "" && (provider == nil || !provider.IsProvider()):
		im.work.failf(res.URN, "The resource's provider is missing", "The stack has no provider %s.", a.Provider)
	}
}

func (im *importer) take(res *record.Resource, a task.Adoption, then func()) {
	n := &node{res: res}
	store := func(taken *record.Resource) {
		im.takeOver(n, taken, func() {
			im.work.report.add(task.Step{Op: task.OpImport, URN: res.URN, ID: taken.ID, Changes: changes(nil, taken.Inputs, nil)})
			im.work.report.count(res.URN, task.OpImport)
			im.work.events.closeAs(n, taken)
			for _, child := range im.waiting[res.URN] {
				child()
			}
			then()
		})
	}
	if a.Component {
		im.work.events.open(n, task.OpImport, task.Diff{})
		store(res)
		return
	}
	im.providers.choose(res.URN, im.providerOf(a), func(p *provider) {
		n.provider = p
		res.Provider = p.ref()
		im.work.events.open(n, task.OpImport, task.Diff{})
		im.inspect(n, a.ID, true, func(taken *record.Resource) {
			im.validate(n, taken, func() { store(taken) })
		})
	})
}

// validate warns of inputs that a program could not give as they were read.
func (im *importer) validate(n *node, taken *record.Resource, then func()) {
	c := n.call("")
	c.Key = "validate/" + taken.URN
	job := &task.PlanJob{New: taken, Seed: im.work.seed("check", taken.URN)}
	im.work.call(n.provider, c, task.Job{Validate: job}, func(o engine.Outcome) {
		if o.Status == engine.Failed {
			im.work.report.note(diag.Warningf("The program cannot give the imported inputs as they are", "%s", failureText(o.Diags)).About(taken.URN))
		}
		then()
	})
}

// providerOf prefers a default provider that the stack has: of the version that is named, or else of any.
func (im *importer) providerOf(a task.Adoption) choice {
	wanted := choice{pkg: &pulumirpc.RegisterPackageRequest{Name: urn.Package(a.Type), Version: a.Version, DownloadUrl: a.DownloadURL}}
	for _, o := range im.storedProviders {
		fits := urn.Package(o.Type()) == wanted.pkg.Name && (a.Version == "" || urn.Name(o.URN) == defaultName(a.Version, a.DownloadURL))
		if o.URN == a.Provider || a.Provider == "" && urn.IsDefaultProvider(o.URN) && fits {
			wanted.ref = urn.Reference(o.URN, o.ID)
		}
	}
	return wanted
}
