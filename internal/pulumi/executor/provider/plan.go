package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/asset"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Plan checks a resource's inputs and decides its step.
func (p *Provider) Plan(ctx context.Context, job *task.PlanJob) (*task.Plan, error) {
	if job.New.IsProvider() {
		own := *p.own
		own.Abilities = &p.abilities
		return &own, nil
	}
	plan, err := decide(job,
		func(old *record.Resource, inputs value.Map) (value.Map, error) { return p.check(ctx, job, old, inputs) },
		func(inputs value.Map) (*task.Plan, error) { return p.compare(ctx, job, inputs) })
	if err != nil {
		return nil, p.explain(err)
	}
	plan.Abilities = &p.abilities
	return plan, nil
}

// Validate checks the inputs that were read from an object.
func (p *Provider) Validate(ctx context.Context, job *task.PlanJob) error {
	_, err := p.check(ctx, job, &record.Resource{Inputs: job.New.Inputs}, job.New.Inputs)
	return p.explain(err)
}

// decide is the procedure for resources and providers alike. The inputs of a
// replacement are checked without the old ones, so that it gets fresh defaults.
func decide(job *task.PlanJob, check func(*record.Resource, value.Map) (value.Map, error), compare func(value.Map) (*task.Plan, error)) (*task.Plan, error) {
	var err error
	plan := &task.Plan{Op: task.OpCreate}
	if old := job.Old; old != nil && job.Requested {
		plan.Op, plan.Reason = task.OpReplace, job.Force
	} else if old != nil {
		inputs, err := check(old, value.IgnoreChanges(job.New.Inputs, old.Inputs, job.New.IgnoreChanges))
		if err != nil {
			return nil, err
		}
		if job.Force != "" {
			plan.Op, plan.Reason = task.OpReplace, job.Force
		} else if plan, err = compare(inputs); err != nil {
			return nil, err
		}
		if plan.Finish(job); plan.Op != task.OpReplace {
			plan.Inputs = inputs
			return plan, nil
		}
	}
	plan.Inputs, err = check(nil, job.New.Inputs)
	return plan, err
}

func (p *Provider) check(ctx context.Context, job *task.PlanJob, old *record.Resource, inputs value.Map) (value.Map, error) {
	if !p.configured {
		return inputs, nil
	}
	old = cmp.Or(old, &record.Resource{})
	r := job.New
	resp, err := p.client.Check(ctx, &pulumirpc.CheckRequest{
		Urn: r.URN, Name: urn.Name(r.URN), Type: r.Type(), RandomSeed: job.Seed, Autonaming: p.autonaming(job.Naming),
		Olds: p.send(old.Inputs), OldOutputs: p.send(old.Outputs), News: p.send(inputs),
	})
	if err == nil {
		err = invalid(resp.Failures)
	}
	if err != nil {
		return nil, err
	}
	checked := p.receive(resp.Inputs, inputs)
	// A provider's defaults, or a transform, may have brought in further assets.
	if value.HasAsset(checked) {
		return asset.Hash(ctx, checked, p.dir)
	}
	return checked, nil
}

func (p *Provider) autonaming(naming *task.Naming) *pulumirpc.CheckRequest_AutonamingOptions {
	if naming == nil || !p.abilities.Naming {
		return nil
	}
	mode := pulumirpc.CheckRequest_AutonamingOptions_Mode_value[naming.Mode]
	return &pulumirpc.CheckRequest_AutonamingOptions{ProposedName: naming.Name, Mode: pulumirpc.CheckRequest_AutonamingOptions_Mode(mode)}
}

func (p *Provider) compare(ctx context.Context, job *task.PlanJob, inputs value.Map) (*task.Plan, error) {
	if job.OldProvider != nil {
		plan, err := p.diffConfig(ctx, job.OldProvider, p.self.Inputs, nil)
		if err != nil {
			return nil, err
		}
		if plan.Op == task.OpReplace {
			return &task.Plan{Op: task.OpReplace, Reason: "its provider changes"}, nil
		}
	}
	known := *job.Old
	known.URN, known.IgnoreChanges = job.New.URN, job.New.IgnoreChanges
	return p.diff(ctx, &known, inputs, p.preview)
}

func (p *Provider) diff(ctx context.Context, old *record.Resource, inputs value.Map, unknowns bool) (*task.Plan, error) {
	if !p.configured {
		return &task.Plan{Op: task.OpUpdate, Reason: "its provider's configuration is not known yet"}, nil
	}
	peer := value.Peer{Secrets: p.accepts.Secrets, References: p.accepts.References, Unknowns: unknowns, HashesOnly: true}
	resp, err := p.client.Diff(ctx, &pulumirpc.DiffRequest{
		Id: old.ID, Urn: old.URN, Name: urn.Name(old.URN), Type: old.Type(), IgnoreChanges: old.IgnoreChanges,
		OldInputs: p.sendHashes(old.Inputs), Olds: p.sendHashes(old.Outputs), News: value.ToStruct(peer.Adapt(inputs)),
	})
	if err != nil {
		return nil, err
	}
	return fromDiff(resp, value.RevealAll(old.Inputs), value.RevealAll(value.IgnoreChanges(inputs, old.Inputs, old.IgnoreChanges))), nil
}

// fromDiff reads a provider's verdict. If it has none, olds and news are compared.
func fromDiff(resp *pulumirpc.DiffResponse, olds, news value.Map) *task.Plan {
	plan := &task.Plan{Op: task.OpSame, Detailed: map[string]task.PropertyDiff{}}
	if resp.GetChanges() == pulumirpc.DiffResponse_DIFF_UNKNOWN {
		plan = task.Compare(olds, news)
	} else if resp.Changes == pulumirpc.DiffResponse_DIFF_SOME {
		plan.Op, plan.Changed = task.OpUpdate, slices.Concat(resp.Diffs, slices.Sorted(maps.Keys(resp.DetailedDiff)))
	}
	if plan.Op == task.OpSame {
		return plan
	}
	plan.Replaces, plan.DeleteFirst = resp.GetReplaces(), resp.GetDeleteBeforeReplace()
	for path, d := range resp.GetDetailedDiff() {
		kind := strings.ReplaceAll(strings.ToLower(d.GetKind().String()), "_", "-")
		plan.Detailed[path] = task.PropertyDiff{Kind: kind, Input: d.GetInputDiff()}
		if strings.HasSuffix(kind, "-replace") {
			plan.Replaces = append(plan.Replaces, path)
		}
	}
	if len(plan.Replaces) > 0 {
		plan.Op = task.OpReplace
	}
	return plan
}

// Probe tells whether other inputs would replace a resource.
func (p *Provider) Probe(ctx context.Context, job *task.ProbeJob) (plan *task.Plan, err error) {
	if job.Old.IsProvider() {
		plan, err = p.diffConfig(ctx, job.Old, job.Inputs, job.Old.IgnoreChanges)
	} else {
		plan, err = p.diff(ctx, job.Old, job.Inputs, true)
	}
	if err != nil {
		return nil, p.explain(err)
	}
	plan.ReplaceOn(job.Old.ReplaceOnChanges)
	return plan, nil
}

// Expect returns the outputs that a change would give. What is left out is unknown to the program.
func (p *Provider) Expect(ctx context.Context, job *task.ApplyJob) (outputs value.Map, err error) {
	switch {
	case !p.configured:
	case !p.previews:
		outputs = job.New.Inputs
	case job.Old != nil:
		outputs, err = p.update(ctx, job.New, job.Old, true)
	default:
		_, outputs, err = p.create(ctx, job.New, true)
	}
	return outputs, p.explain(err)
}

// planSelf plans the provider resource that this process stands for.
func (p *Provider) planSelf(ctx context.Context, job *task.PlanJob) (*task.Plan, error) {
	return decide(job,
		func(old *record.Resource, inputs value.Map) (value.Map, error) {
			return p.checkConfig(ctx, old, inputs)
		},
		func(inputs value.Map) (*task.Plan, error) {
			return p.diffConfig(ctx, job.Old, inputs, job.New.IgnoreChanges)
		})
}

// plainConfig is a configuration for a provider that has not yet said what it accepts.
func plainConfig(inputs value.Map) *structpb.Struct {
	return value.ToStruct(value.Peer{Unknowns: true}.Adapt(task.Config(inputs)))
}

// lacksConfigCalls allows for the odd ways in which some plugins say "unimplemented".
func (p *Provider) lacksConfigCalls(err error) bool {
	pkg, s := urn.Package(p.self.Type()), status.Convert(err)
	return s.Code() == codes.Unimplemented || s.Code() == codes.Internal && pkg == "pulumi-nodejs" ||
		s.Code() == codes.Unknown && pkg == "kubernetes" && strings.Contains(s.Message(), "Unimplemented")
}

func (p *Provider) checkConfig(ctx context.Context, old *record.Resource, inputs value.Map) (value.Map, error) {
	olds, news := plainConfig(cmp.Or(old, &record.Resource{}).Inputs), plainConfig(inputs)
	u, name, typ := p.self.URN, urn.Name(p.self.URN), p.self.Type()
	newer, err := p.client.CheckConfig2(ctx, &pulumirpc.CheckConfigRequest{Urn: u, Name: name, Type: typ, OldInputs: olds, NewInputs: news})
	resp := &pulumirpc.CheckResponse{Inputs: newer.GetInputs()}
	for _, f := range newer.GetFailures() {
		resp.Failures = append(resp.Failures, &pulumirpc.CheckFailure{Property: f.Property, Reason: f.Reason})
	}
	if status.Code(err) == codes.Unimplemented {
		resp, err = p.client.CheckConfig(ctx, &pulumirpc.CheckRequest{Urn: u, Name: name, Type: typ, Olds: olds, News: news})
	}
	switch {
	case p.lacksConfigCalls(err):
		return inputs, nil
	case err != nil:
		return nil, err
	case len(resp.Failures) > 0:
		return nil, fmt.Errorf("the provider's configuration is not valid: %w", invalid(resp.Failures))
	}
	checked := value.With(value.MarkLike(value.FromStruct(resp.Inputs), inputs), nil)
	for _, ours := range []string{"version", task.Internal} {
		if v, ok := inputs[ours]; ok {
			checked[ours] = v
		}
	}
	return checked, nil
}

func (p *Provider) diffConfig(ctx context.Context, old *record.Resource, inputs value.Map, ignore []string) (*task.Plan, error) {
	resp, err := p.client.DiffConfig(ctx, &pulumirpc.DiffRequest{
		Urn: p.self.URN, Name: urn.Name(p.self.URN), Type: p.self.Type(), IgnoreChanges: ignore,
		OldInputs: plainConfig(old.Inputs), Olds: plainConfig(old.Outputs), News: plainConfig(inputs),
	})
	if err != nil && !p.lacksConfigCalls(err) {
		return nil, err
	}
	return fromDiff(resp, old.Outputs, task.Config(inputs)), nil
}
