package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

// look finds out whether an object exists. Any doubt ends the task with an error.
func (r *resource) look(l *step.Look) {
	ctx, cancel := context.WithTimeout(r.ctx, engine.LookTime)
	r.ctx = ctx
	defer func() {
		// A look that hangs is not worth another try.
		r.interrupted = r.interrupted && !errors.Is(ctx.Err(), context.DeadlineExceeded)
		cancel()
	}()
	found := r.sight(l.Locator)
	r.answer.Sighting = &engine.Sighting{Present: !found.IsNull()}
	if found.IsNull() {
		return
	}
	if l.First {
		r.fail("The object exists already", "The provider has a %s for %s.", r.typeName, l.Locator)
	}
	if id, ok := schema.Attr("id").Get(found.Value); ok && id.Type() == cty.String && !id.IsNull() {
		r.answer.Sighting.ID = id.AsString()
	}
}

// sight is tryImport, but for taking an error that means "no such object" as that answer.
func (r *resource) sight(l engine.Locator) (found object) {
	defer func() {
		if r.failed() && !r.interrupted && l.MeansAbsent(r.result.Diags.Err().Error()) {
			_ = recover() // It is the halt that followed the error.
			r.result.Diags = nil
			r.answer.Places = nil
			found = r.none()
		}
	}()
	found, _ = r.tryImport(l)
	return found
}

// tryImport imports and reads an object, which is null if it does not exist. others
// counts the related objects that the provider gave with it.
func (r *resource) tryImport(l engine.Locator) (o object, others int) {
	request := &pb.ImportResourceState_Request{TypeName: r.typeName, Id: l.ID, Identity: r.encodeIdentity(l.Identity), ClientCapabilities: capabilities}
	found := ask(r.task, r.Plugin.Import, request).ImportedResources
	i := slices.IndexFunc(found, func(o *pb.ImportResourceState_ImportedResource) bool {
		return o.TypeName == r.typeName || o.TypeName == ""
	})
	if i < 0 {
		r.fail("Import returned no resources", "While attempting to import with ID %s, the provider returned no %s.", l, r.typeName)
	}
	o = r.receive(found[i].State, nil, found[i].Private, nil)
	if !o.IsNull() {
		// An import by identity may leave it to the read to work out the rest.
		o.identity = found[i].Identity
		o = r.refresh(o)
	}
	return o, len(found) - 1
}
