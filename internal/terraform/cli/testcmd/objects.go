package testcmd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

const longestStackName = 200

// subject is the objects that the runs with one state key work on.
type subject struct {
	key, stack string
	// last is the latest run that was applied, and so the one to destroy with.
	last *setting
	// asides hold real objects that a later run has mocked. A mock would "delete" their records.
	asides []*subject
	// imported holds the objects that the test found, and did not make.
	imported map[addrs.Instance]bool
}

func (f *fileRun) newSubject(run *config.TestRun) *subject {
	f.stacks++
	// The name tells a later command whose objects these were.
	stack := fmt.Sprintf("%d %s/%s", f.stacks, f.file.Name, run.Name)
	stack = strings.ToValidUTF8(stack[:min(len(stack), longestStackName)], "")
	return &subject{key: run.StateKey, stack: stack, imported: map[addrs.Instance]bool{}}
}

func (f *fileRun) subject(run *config.TestRun) *subject {
	if i := slices.IndexFunc(f.subjects, func(s *subject) bool { return s.key == run.StateKey }); i >= 0 {
		return f.subjects[i]
	}
	s := f.newSubject(run)
	f.subjects = append(f.subjects, s)
	return s
}

// applying notes that a plan is about to be applied.
func (f *fileRun) applying(s *subject, set *setting, p *plan.Plan) {
	s.last = set
	f.subjects = append(slices.DeleteFunc(f.subjects, func(other *subject) bool { return other == s }), s)
	for _, c := range p.Changes {
		if s.imported[c.Previous] {
			delete(s.imported, c.Previous)
			s.imported[c.Address] = true
		}
		if c.Action != plan.NoOp && c.Action != plan.Update {
			delete(s.imported, c.Address)
		} else if c.ImportID != "" {
			s.imported[c.Address] = true
		}
	}
}

// forgotten names the real objects that a test has made and that a plan drops from the state, as the configuration asks.
func (s *subject) forgotten(p *plan.Plan) (diags diag.List) {
	keys := map[string]bool{}
	for _, c := range p.Changes {
		if (c.Action == plan.Forget || c.Action == plan.ForgetThenCreate) && !s.imported[c.Address] && !s.imported[c.Previous] {
			keys[tfstate.ObjectKey(c.Address, c.Deposed)] = true
		}
	}
	if len(keys) == 0 {
		return nil
	}
	prior, err := tfstate.FromRecords(p.Prior)
	if err != nil {
		return diag.FromError(err)
	}
	for _, o := range prior.Objects {
		if keys[o.Key()] && tangible(o) && !madeUp(o) {
			diags = append(diags, diag.Warningf("A forgotten object is not destroyed",
				"The test has made %s (id %q), and the configuration says destroy = false. It needs to be cleaned up manually.", o, o.ShownID())...)
		}
	}
	return diags
}

func madeUp(o *tfstate.Object) bool { return string(o.Private) == step.MockPrivate }

// tangible reports whether an object is of a kind that exists outside the state.
func tangible(o *tfstate.Object) bool {
	provider, _ := addrs.ParseProviderConfig(o.Provider) // The engine has spelled it.
	return o.Address.Resource.Mode == addrs.Managed && !seats.Harmless(provider.Provider)
}

func (s *setting) mocks(o *tfstate.Object) bool {
	provider, _ := addrs.ParseProviderConfig(o.Provider) // The engine has spelled it.
	_, mocked := s.root.Mock(o.Address, provider)
	return mocked
}

// sortObjects comes before a run changes anything, since it may mock other things than the
// last. Real objects that it mocks are set aside, and come back for a run that does not. What
// was made up is hidden from a real provider, to which its id may name somebody's object.
func (f *fileRun) sortObjects(ctx context.Context, s *subject, set *setting) error {
	if s.last == nil {
		return nil
	}
	state, err := f.read(ctx, s.stack)
	if err != nil {
		return err
	}
	var kept, writes []engine.Write
	for _, o := range state.Objects {
		switch {
		case !tangible(o), madeUp(o) == set.mocks(o):
		case madeUp(o):
			writes = append(writes, o.Delete())
		default:
			if !s.imported[o.Address] {
				kept = append(kept, o.Put())
			}
			o.Private = []byte(step.MockPrivate)
			writes = append(writes, o.Put())
		}
	}
	if len(kept) > 0 {
		aside := f.newSubject(s.last.run)
		aside.last = s.last
		s.asides = append(s.asides, aside)
		if err := f.write(ctx, aside.stack, kept); err != nil {
			return err
		}
	}
	if err := f.write(ctx, s.stack, writes); err != nil {
		return err
	}
	return f.bringBack(ctx, s, set)
}

func (f *fileRun) bringBack(ctx context.Context, s *subject, set *setting) error {
	for _, aside := range s.asides {
		state, err := f.read(ctx, aside.stack)
		if err != nil {
			return err
		}
		var puts, deletes []engine.Write
		for _, o := range slices.DeleteFunc(state.Objects, set.mocks) {
			puts = append(puts, o.Put())
			deletes = append(deletes, o.Delete())
		}
		if err := f.write(ctx, s.stack, puts); err != nil {
			return err
		}
		if err := f.write(ctx, aside.stack, deletes); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) write(ctx context.Context, stack string, writes []engine.Write) error {
	if len(writes) == 0 {
		return nil
	}
	revision, err := r.client.Revision(ctx, stack)
	if err == nil {
		_, err = r.client.Write(ctx, stack, "test", revision, engine.Edit{Writes: writes})
	}
	return err
}

// cleanUp destroys a subject's objects, and saves the state of any that are left.
func (f *fileRun) cleanUp(ctx context.Context, s *subject) {
	if s.last == nil {
		return
	}
	// A run whose plan failed may have sorted them its own way.
	diags := diag.FromError(f.sortObjects(ctx, s, s.last))
	diags = append(diags, f.spareImported(ctx, s)...)
	// Either kind may depend on the other, so those set aside have a try before and one after.
	for _, aside := range slices.Backward(s.asides) {
		f.destroy(ctx, aside)
	}
	if !diags.HasErrors() {
		diags = append(diags, f.destroy(ctx, s)...)
	}
	f.conclude(ctx, s, diags)
	for _, aside := range slices.Backward(s.asides) {
		f.conclude(ctx, aside, f.destroy(ctx, aside))
	}
}

// spareImported forgets the objects that were there before the test.
func (f *fileRun) spareImported(ctx context.Context, s *subject) (diags diag.List) {
	var writes []engine.Write
	for _, addr := range slices.SortedFunc(maps.Keys(s.imported), addrs.Instance.Compare) {
		writes = append(writes, engine.Write{Key: tfstate.ObjectKey(addr, "")})
		diags = append(diags, diag.Warningf("An imported object is not destroyed", "The test did not make %s, and so leaves it.", addr)...)
	}
	return append(diags, diag.FromError(f.write(ctx, s.stack, writes))...)
}

func (f *fileRun) destroy(ctx context.Context, s *subject) diag.List {
	state, err := f.read(ctx, s.stack)
	if err != nil || len(state.Pending) == 0 && !slices.ContainsFunc(state.Objects, isManaged) || f.aborted.Load() {
		return diag.FromError(err)
	}
	in := f.input(s.last, job.Apply)
	in.Mode = plan.Destroy
	in.Full = true
	in.MayForget = true
	destroying := f.call(ctx, s.stack, in)
	f.view.diagnostics(origin{f.file.Name, s.last.run.Name}, s.forgotten(destroying.plan))
	// The warnings are those of the run blocks once more.
	return slices.DeleteFunc(destroying.diags, func(d diag.Diagnostic) bool { return d.Warning })
}

func isManaged(o *tfstate.Object) bool { return o.Address.Resource.Mode == addrs.Managed }

func (f *fileRun) conclude(ctx context.Context, s *subject, diags diag.List) {
	where := origin{f.file.Name, s.last.run.Name}
	if diags.HasErrors() {
		f.env.UI.Noticef("Flotilla encountered an error destroying resources created while executing %s.", where)
	}
	f.view.diagnostics(where, diags)
	left, file, err := f.retire(ctx, s.stack)
	if err != nil {
		f.view.diagnostics(where, diag.FromError(err))
		f.littered = true
		return
	}
	if left != nil {
		f.view.leftOver(where, left, file)
		f.littered = f.littered || len(left.Pending) > 0 || slices.ContainsFunc(left.Objects, tangible)
	}
}
