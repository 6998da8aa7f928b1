package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// references is the executor that reads other stacks' outputs from the backend. It runs in
// this process, which alone has the user's credentials and keys. It is its own seat.
type references struct {
	f       *folder
	backend *diy.Backend
	// outOfReach lists the stacks in the folder's store, which a run in another store cannot read.
	outOfReach []record.Name
}

// serveReferences lets a run refer to the stacks of the user's backend, if there is one.
func (f *folder) serveReferences(ctx context.Context, r *request, inBackend bool) (err error) {
	if !f.hasBackend() {
		return nil
	}
	reader := &references{f: f}
	if reader.backend, err = f.openBackend(ctx); err != nil {
		return err
	}
	if inBackend && !f.env.Fleet() {
		if reader.outOfReach, err = f.storedStacks(ctx); err != nil {
			return err
		}
	}
	r.Project.HasBackend = true
	f.env.Executors = engine.Executors{task.ReferenceKind: func(engine.Site) engine.Executor { return reader }}
	return nil
}

func (r *references) Open(context.Context, []byte) (engine.Seat, error) { return r, nil }
func (*references) Alive() bool                                         { return true }
func (*references) Close()                                              {}

func (r *references) Run(ctx context.Context, job engine.Job) engine.Result {
	answer, err := r.read(ctx, string(job.Payload))
	if err != nil {
		return engine.Result{Status: engine.Failed, Diags: diag.FromError(err)}
	}
	return engine.Result{Data: task.Encode(answer)}
}

// read leaves the rest of the stack, and its secrets, on this machine.
func (r *references) read(ctx context.Context, text string) (answer task.Referenced, err error) {
	name, err := record.ParseName(text, record.Name{})
	if err != nil {
		return answer, err
	}
	remote := r.backend.Stack(name)
	if name == remote.Name {
		answer, err = r.outputs(ctx, remote)
	}
	if err == nil && slices.Contains(r.outOfReach, name) && name != r.f.name {
		err = fmt.Errorf("a stack in the backend cannot refer to one that Flotilla stores in this folder; run `flotilla stack move -stack %s`", name)
	}
	return answer, err
}

func (r *references) outputs(ctx context.Context, remote *diy.Stack) (task.Referenced, error) {
	document, err := remote.Read(ctx)
	if err != nil || document.Version == "" {
		return task.Referenced{}, err
	}
	var unreadable error
	outputs, err := checkpoint.Outputs(document.Data, func(provider *checkpoint.SecretsProvider, ciphertext string) (text string, err error) {
		if unreadable == nil {
			text, unreadable = r.f.keys.Decrypter(ctx)(provider, ciphertext)
		}
		return cmp.Or(text, "null"), nil
	})
	if err != nil {
		return task.Referenced{}, fmt.Errorf("%s cannot be read: %w", remote.Address(), err)
	}
	// Stacks often have keys of their own, and Pulumi too then gives what is not secret.
	if unreadable != nil {
		maps.DeleteFunc(outputs, func(_ string, v any) bool { return value.HasSecret(v) })
		r.f.env.UI.Warnf("The secret outputs of "+remote.Name.Long()+" are left out", "They cannot be decrypted: %v", unreadable)
	}
	return task.Referenced{Exists: true, Outputs: outputs}, nil
}
