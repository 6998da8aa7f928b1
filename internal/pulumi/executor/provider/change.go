package provider

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

func (p *Provider) create(ctx context.Context, r *record.Resource, preview bool) (id string, outputs value.Map, err error) {
	resp, err := p.client.Create(ctx, &pulumirpc.CreateRequest{
		Urn: r.URN, Name: urn.Name(r.URN), Type: r.Type(), Properties: p.sendFor(r.Inputs, preview), Timeout: r.Timeouts.Create, Preview: preview,
	})
	if made := partial(err); made != nil {
		return made.Id, p.receive(made.Properties, r.Inputs), err
	}
	return resp.GetId(), p.receive(resp.GetProperties(), r.Inputs), err
}

func (p *Provider) update(ctx context.Context, r, old *record.Resource, preview bool) (value.Map, error) {
	resp, err := p.client.Update(ctx, &pulumirpc.UpdateRequest{
		Id: old.ID, Urn: r.URN, Name: urn.Name(r.URN), Type: r.Type(), Timeout: r.Timeouts.Update, Preview: preview,
		OldInputs: p.sendHashes(old.Inputs), Olds: p.sendHashes(old.Outputs), News: p.sendFor(r.Inputs, preview), IgnoreChanges: r.IgnoreChanges,
	})
	outputs := resp.GetProperties()
	if made := partial(err); made != nil {
		outputs = made.Properties
	}
	return value.RestoreAssets(p.receive(outputs, r.Inputs), old.Inputs, old.Outputs), err
}

// failure is the result of a call that had an effect, or may have had.
func (p *Provider) failure(summary string, err error) engine.Result {
	result := engine.Result{Status: engine.Failed, Diags: diag.Errorf(summary, "%v", p.explain(err))}
	if p.lost(err) {
		result.Status = engine.Unknown
	}
	return result
}

// Apply creates or updates an object. unsure says that an earlier update may have gone through.
func (p *Provider) Apply(ctx context.Context, job *task.ApplyJob, unsure bool) engine.Result {
	r, now := job.New, time.Now().UTC().Format(time.RFC3339Nano)
	summary := "The update failed"
	var outputs value.Map
	var err error
	if job.Old == nil {
		summary, r.Created = "The create failed", now
		r.ID, outputs, err = p.create(ctx, r, false)
	} else {
		r.ID = job.Old.ID
		outputs, err = p.updateOnce(ctx, r, job.Old, unsure)
	}
	made := partial(err)
	switch {
	case err == nil && r.ID == "":
		return engine.Result{Status: engine.Unknown, Diags: diag.Errorf(summary, "The provider reported success but gave no id.")}
	case err != nil && r.ID == "" && p.cancelled.Load():
		// The provider may have dropped a request that the cloud is still carrying out.
		return engine.Result{Status: engine.Unknown, Diags: diag.Errorf("The create was interrupted", "%v", p.explain(err))}
	case err != nil && (made == nil || r.ID == ""):
		return p.failure(summary, err)
	}
	r.Modified = now
	r.SetOutputs(value.Peer{Secrets: true, References: true}.Adapt(outputs))
	result := engine.Result{ID: r.ID}
	if err != nil {
		result = p.failure(summary, err)
		// The object exists but is unfinished. This record makes the next run update it.
		result.Status, r.InitErrors = engine.Failed, made.Reasons
		if len(r.InitErrors) == 0 {
			r.InitErrors = []string{status.Convert(err).Message()}
		}
		if job.Old != nil {
			r.Inputs = job.Old.Inputs
		}
	}
	result.Writes = append([]engine.Write{r.Put()}, job.Also...)
	return result
}

func (p *Provider) updateOnce(ctx context.Context, r, old *record.Resource, unsure bool) (value.Map, error) {
	if !unsure {
		return p.update(ctx, r, old, false)
	}
	now, err := p.reread(ctx, old)
	if err != nil {
		return nil, err
	}
	if now == nil {
		return nil, errors.New("the object has gone since the update was first tried; run `flotilla refresh`")
	}
	plan, err := p.diff(ctx, now, r.Inputs, false)
	switch {
	case err != nil:
		return nil, err
	case plan.Op == task.OpReplace:
		return nil, errors.New("since the update was first tried, the object has come to need replacement; run `flotilla refresh`")
	case plan.Op == task.OpSame && len(old.InitErrors) == 0:
		return now.Outputs, nil
	}
	return p.update(ctx, r, now, false)
}

// reread returns a resource as it is now, or nil if it has gone.
func (p *Provider) reread(ctx context.Context, old *record.Resource) (*record.Resource, error) {
	reading, err := p.read(ctx, old)
	if status.Code(err) == codes.Unimplemented {
		return old, nil
	}
	if err != nil || reading.Gone {
		return nil, err
	}
	return reading.Over(old), nil
}

// Delete deletes an object. unsure says that it may have gone already.
func (p *Provider) Delete(ctx context.Context, job *task.DeleteJob, unsure bool) engine.Result {
	r := job.Old
	var err error
	if unsure {
		r, err = p.reread(ctx, r)
	}
	if r != nil {
		_, err = p.client.Delete(ctx, &pulumirpc.DeleteRequest{
			Id: r.ID, Urn: r.URN, Name: urn.Name(r.URN), Type: r.Type(), Timeout: r.Timeouts.Delete,
			OldInputs: p.sendHashes(r.Inputs), Properties: p.sendHashes(r.Outputs),
		})
	}
	if err != nil {
		return p.failure("The delete failed", err)
	}
	return engine.Result{Writes: []engine.Write{job.Then}, ID: job.Old.ID}
}

// Read returns an object as the provider sees it.
func (p *Provider) Read(ctx context.Context, job *task.ReadJob) (*task.Reading, error) {
	known := job.Known
	reading, err := p.read(ctx, known)
	if err != nil || reading.Gone || !job.Compare {
		return reading, p.explain(err)
	}
	plan, err := p.diff(ctx, reading.Over(known), known.Inputs, false)
	if err != nil {
		return nil, p.explain(err)
	}
	reading.Drifted = plan.Op != task.OpSame
	reading.Drift = plan.Diff()
	// The provider has told the way back from the object to the known inputs.
	reverse := strings.NewReplacer("add", "delete", "delete", "add")
	for path, d := range plan.Detailed {
		d.Kind = reverse.Replace(d.Kind)
		reading.Drift.Detailed[path] = d
	}
	return reading, nil
}

func (p *Provider) read(ctx context.Context, r *record.Resource) (*task.Reading, error) {
	if !p.configured {
		return &task.Reading{ID: r.ID, Inputs: value.Map{}}, nil
	}
	known := value.Peer{Secrets: true, References: true}
	req := &pulumirpc.ReadRequest{
		Id: r.ID, Urn: r.URN, Name: urn.Name(r.URN), Type: r.Type(), Timeout: r.Timeouts.Read, Properties: p.sendHashes(known.Adapt(r.Outputs)),
	}
	if len(r.Inputs) > 0 {
		req.Inputs = p.sendHashes(known.Adapt(r.Inputs))
	}
	resp, err := p.client.Read(ctx, req)
	unhealthy := partial(err)
	if unhealthy != nil {
		resp = &pulumirpc.ReadResponse{Id: cmp.Or(unhealthy.Id, r.ID), Inputs: unhealthy.Inputs, Properties: value.ToStruct(value.FromStruct(unhealthy.Properties))}
	} else if err != nil {
		return nil, err
	}
	// A provider may answer a lookup with properties and no id, and leave that as it was.
	lookup := r.External && len(resp.Properties.GetFields()) > 0
	return &task.Reading{
		Gone: resp.Properties == nil || resp.Id == "" && !lookup, ID: cmp.Or(resp.Id, r.ID), InitErrors: unhealthy.GetReasons(),
		Inputs:  value.RestoreAssets(p.receive(resp.Inputs, r.Inputs), r.Inputs, r.Outputs),
		Outputs: value.RestoreAssets(p.receive(resp.Properties, r.Outputs), r.Inputs, r.Outputs),
	}, nil
}
