package program

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// sweep deletes, at the end of a deployment, what was replaced or not registered.
// It decides about every object before it deletes any.
type sweep struct {
	work       *work
	stack      *inventory
	targets    *targets
	providers  *providers
	components *components
	deleter    *deleter
	closing    closing
	// rerun says that a program has run for a destroy, and has told of the resources that stay.
	rerun  bool
	doomed []*object
	// kept has what must stay after all, doomed or not.
	kept map[*object]bool
}

func (s *sweep) start(then func()) {
	s.targets.checkPatterns()
	s.components.noteWorking(s.closing.Working)
	staying := s.divide()
	s.keepForPending()
	s.keepExcluded()
	s.keepForStopped()
	s.keepLateChildren()
	s.keepUndeletable()
	s.keepForStaying(staying)
	s.keepUnapproved()

	keptOrigins := origins(s.kept)
	doomed := slices.DeleteFunc(s.doomed, func(o *object) bool { return keptOrigins[o.origin] })
	going := make(map[string]bool, len(doomed))
	for _, o := range doomed {
		going[o.URN] = true
		s.work.failStep(s.forbids(o))
	}
	for _, o := range s.stack.objects {
		if !s.rerun && !o.gone && o.claimedBy == "" && o.Replaced == "" && !going[o.URN] {
			s.work.events.untouched(o)
		}
	}
	if !s.work.halted {
		s.deleter.deleteAll(doomed, going, false, func(bool) { then() })
	}
}

// origins is how to look up a kept object: one that this deployment has replaced is a copy of the stored one.
func origins(objects map[*object]bool) map[string]bool {
	found := make(map[string]bool, len(objects))
	for o := range objects {
		found[o.origin] = true
	}
	return found
}

// divide sets the doomed apart, and returns the other resources, stored and registered.
func (s *sweep) divide() (staying []*record.Resource) {
	covered := s.targets.covered()
	for _, o := range s.stack.objects {
		switch {
		case o.gone:
		case o.claimedBy == "" && covered(o):
			s.doomed = append(s.doomed, o)
		default:
			staying = append(staying, o.Resource)
		}
	}
	// Those that were replaced are listed as their steps happened to end.
	slices.SortStableFunc(s.doomed, func(a, b *object) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.origin, b.origin)) })
	for _, n := range s.stack.sortedNodes() {
		if !n.skipped {
			staying = append(staying, n.res)
		}
	}
	return staying
}

func (s *sweep) keepForPending() {
	s.kept = s.stack.heldByPending()
	for _, o := range s.doomed {
		if s.kept[o] && o.Managed() {
			found := heldByPending(o)
			found[0].Warning = s.work.preview
			s.work.report.note(found)
		}
	}
}

// keepExcluded keeps what -exclude and -exclude-protected name, with all that it needs.
func (s *sweep) keepExcluded() {
	excluded := s.targets.excluded()
	for _, o := range s.stack.objects {
		if excluded[o.URN] || s.work.in.ExcludeProtected && o.Protect && o.Replaced == "" {
			s.stack.keepWithNeeds(s.kept, o)
		}
	}
	// Pulumi takes in the dependents of all that it keeps. The stack's own resource is among that, and so everything is.
	if len(excluded) > 0 && s.work.in.ExcludeDependents && s.work.in.Operation == task.Up {
		for _, o := range s.doomed {
			s.postpone(o, "As under Pulumi, an update with -exclude-dependents deletes nothing at its end.")
		}
	}
}

// postpone keeps a doomed object, with all that it needs, and says why.
func (s *sweep) postpone(o *object, why string) {
	s.stack.keepWithNeeds(s.kept, o)
	if o.Managed() {
		s.work.report.note(diag.Warningf("The resource is not deleted yet", "%s", why).About(o.URN))
	}
}

// keepUndeletable lets the other deletes go ahead under -continue-on-error.
func (s *sweep) keepUndeletable() {
	if !s.work.in.ContinueOnError {
		return
	}
	kept := origins(s.kept)
	for _, o := range s.doomed {
		if why := s.forbids(o); why != nil && !kept[o.origin] {
			s.work.report.note(why)
			s.stack.keepWithNeeds(s.kept, o)
		}
	}
}

// keepLateChildren keeps and names the doomed that may be merely late, with all that they need.
func (s *sweep) keepLateChildren() {
	late := map[*object]bool{}
	var others []*object
	for _, o := range s.doomed {
		if warning := s.components.mayBeLate(o, s.closing.Working); warning != nil {
			s.work.report.note(warning)
			s.stack.keepWithNeeds(late, o)
		} else {
			others = append(others, o)
		}
	}
	needed := origins(late)
	for _, o := range others {
		if needed[o.origin] && o.Managed() {
			s.work.report.note(diag.Warningf("The resource is not deleted yet", "A component's missing child, which is kept, needs it.").About(o.URN))
		}
	}
	maps.Copy(s.kept, late)
}

// keepForStaying keeps the providers of what stays, and fails if -target dooms anything else that it needs.
func (s *sweep) keepForStaying(staying []*record.Resource) {
	doomed := make(map[*object]bool, len(s.doomed))
	for _, o := range s.doomed {
		doomed[o] = true
	}
	for _, r := range staying {
		if p := s.stack.byValue[s.stack.stored.Provider(r.Provider)]; p != nil && !s.providers.isRegistered(r.Provider) {
			s.stack.keepWithNeeds(s.kept, p)
		}
		if !s.targets.limited() {
			continue
		}
		for _, u := range r.Needs() {
			if o := s.stack.live(u); doomed[o] && !s.kept[o] {
				s.work.failf(u, "A target is needed by a resource that is not one", "%s depends on it. Add that to -target, or use -target-dependents.", r.URN)
			}
		}
	}
}

func (s *sweep) keepUnapproved() {
	for _, o := range s.doomed {
		if s.kept[o] {
			continue
		}
		unapproved := s.deleter.condemn(o)
		if unapproved != nil {
			s.work.report.note(unapproved)
			s.stack.keepWithNeeds(s.kept, o)
		}
	}
}

// forbids returns why an object must not be deleted, or nil.
func (s *sweep) forbids(o *object) (why diag.List) {
	switch hook := s.deleter.hooks.lackedBy(o.Resource); {
	case o.Protect && o.Replaced == "":
		why = diag.Errorf("A protected resource would be deleted",
			"To allow that, remove its `protect` option in an update of its own, or run `flotilla state unprotect`.")
	case s.closing.Broken && o.Managed():
		why = diag.Errorf("The resource is not deleted", "A component has reported an error, and so may not have registered all its children.")
	case hook != "" && !o.Missing:
		why = diag.Errorf("The resource is not deleted", "Its delete hook %q is not registered. "+
			"A destroy needs -run-program for that, and the program must go on registering the hook until the resource has gone.", hook)
	default:
		return nil
	}
	return why.About(o.URN)
}
