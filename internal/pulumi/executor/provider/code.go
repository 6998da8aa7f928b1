package provider

import (
	"context"
	"errors"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// Invoke calls a function, and returns a protobuf ResourceInvokeResponse.
func (p *Provider) Invoke(ctx context.Context, job *task.InvokeJob) ([]byte, error) {
	if !p.configured {
		return proto.Marshal(&pulumirpc.ResourceInvokeResponse{Return: value.ToStruct(nil), Unknown: true})
	}
	args := value.Peer{Secrets: true, References: true}.Adapt(job.Args)
	resp, err := p.client.Invoke(ctx, &pulumirpc.InvokeRequest{Tok: job.Token, Args: p.send(args), Preview: p.preview})
	if err != nil {
		return nil, p.explain(err)
	}
	result := value.Plain(value.FromStruct(resp.Return))
	if !p.accepts.Secrets && value.HasSecret(args) {
		for k, v := range result {
			result[k] = value.Secret(v)
		}
	}
	return proto.Marshal(&pulumirpc.ResourceInvokeResponse{Return: value.ToStruct(result), Failures: resp.Failures})
}

// Construct has the provider make a component through a monitor, and returns a
// protobuf ConstructResponse.
func (p *Provider) Construct(ctx context.Context, request []byte, project *task.Project, monitor string) ([]byte, error) {
	var req pulumirpc.ConstructRequest
	if err := proto.Unmarshal(request, &req); err != nil {
		return nil, err
	}
	if !p.accepts.Secrets {
		return nil, errors.New("a provider of components must accept secrets, and this one does not")
	}
	inputs := value.FromStruct(req.Inputs)
	if p.accepts.Outputs {
		inputs = value.AsOutputs(inputs)
	}
	peer := p.accepts
	peer.Unknowns = true
	req.Inputs, req.AcceptsOutputValues = value.ToStruct(peer.Adapt(inputs)), true
	req.Project, req.Stack, req.Organization = project.Name, project.Stack, project.Organization
	req.Config, req.ConfigSecretKeys = project.Config, project.SecretKeys
	req.DryRun, req.Parallel, req.MonitorEndpoint = p.preview, launch.Parallel, monitor
	resp, err := p.client.Construct(ctx, &req)
	if err != nil {
		return nil, p.explain(err)
	}
	return proto.Marshal(resp)
}

// Call runs a method of a resource, and returns a protobuf CallResponse.
func (p *Provider) Call(ctx context.Context, request []byte, project *task.Project, monitor string) ([]byte, error) {
	var req pulumirpc.CallRequest
	if err := proto.Unmarshal(request, &req); err != nil {
		return nil, err
	}
	req.Project, req.Stack, req.Organization = project.Name, project.Stack, project.Organization
	req.Config, req.ConfigSecretKeys, req.AcceptsOutputValues = project.Config, project.SecretKeys, true
	req.DryRun, req.Parallel, req.MonitorEndpoint = p.preview, launch.Parallel, monitor
	resp, err := p.client.Call(ctx, &req)
	if err != nil {
		return nil, p.explain(err)
	}
	return proto.Marshal(resp)
}
