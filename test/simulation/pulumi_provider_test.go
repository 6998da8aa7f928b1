package simulation

import (
	"context"
	"errors"
	"fmt"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/provider"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

type callKey struct{}

// cloudPlugin never dials: its interceptor answers each request, for the call in the context.
var cloudPlugin = &launch.Plugin{Conn: must(grpc.NewClient("passthrough:///127.0.0.1:0",
	grpc.WithTransportCredentials(insecure.NewCredentials()),
	grpc.WithUnaryInterceptor(func(ctx context.Context, _ string, request, response any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		answer, err := serveCloudPlugin(ctx.Value(callKey{}).(*call), request)
		if errors.Is(err, errNoAnswer) {
			return status.Error(codes.DeadlineExceeded, err.Error())
		}
		if err == nil {
			proto.Merge(response.(proto.Message), answer)
		}
		return err
	})))}

// execute takes a call through the real package provider, to a model of the plugin.
func (p *pulumiProject) execute(c *call) engine.Result {
	ctx := context.WithValue(context.Background(), callKey{}, c)
	seat := must(provider.Open(ctx, cloudPlugin, must(task.Decode[task.Spec](c.Seat.Spec)), "", "/project"))
	switch job := must(task.Decode[task.Job](c.Task.Payload)); {
	case job.Apply != nil:
		return seat.Apply(ctx, job.Apply, c.Task.Unsure)
	case job.Delete != nil:
		return seat.Delete(ctx, job.Delete, c.Task.Unsure)
	case job.Plan != nil:
		return engine.Result{Data: task.Encode(must(seat.Plan(ctx, job.Plan)))}
	case job.Probe != nil:
		c.w.seen["cascade"]++
		return engine.Result{Data: task.Encode(must(seat.Probe(ctx, job.Probe)))}
	case job.Read != nil:
		return engine.Result{Data: task.Encode(must(seat.Read(ctx, job.Read)))}
	case job.Look != nil:
		if !job.Look.First {
			c.w.seen["pulumi search"]++
		}
		sighting, err := seat.Look(ctx, job.Look)
		if err != nil {
			return engine.Result{Status: engine.Failed, Diags: diag.FromError(err)}
		}
		return engine.Result{Data: task.Encode(sighting)}
	case job.Invoke != nil:
		return engine.Result{Data: must(seat.Invoke(ctx, job.Invoke))}
	default:
		panic(fmt.Sprintf("the simulation has no model of the job %+v", job))
	}
}

func serveCloudPlugin(c *call, request any) (proto.Message, error) {
	switch r := request.(type) {
	case *pulumirpc.ConfigureRequest:
		return &pulumirpc.ConfigureResponse{AcceptSecrets: true}, nil
	case *pulumirpc.CheckRequest:
		return &pulumirpc.CheckResponse{Inputs: r.News}, nil
	case *pulumirpc.DiffRequest:
		return diffFields(fieldsOf(r.Olds), fieldsOf(r.News)), nil
	case *pulumirpc.InvokeRequest:
		return &pulumirpc.InvokeResponse{Return: value.ToStruct(value.Map{"output": c.w.outside.text()})}, nil
	case *pulumirpc.ReadRequest:
		o := c.read(r.Type, r.Id)
		if o == nil {
			return &pulumirpc.ReadResponse{}, nil
		}
		return &pulumirpc.ReadResponse{Id: o.id, Inputs: value.ToStruct(inputsOf(o)), Properties: outputsOf(o)}, nil
	case *pulumirpc.CreateRequest:
		o, err := c.create(r.Type, r.Urn, fieldsOf(r.Properties))
		if err != nil {
			return nil, err
		}
		return &pulumirpc.CreateResponse{Id: o.id, Properties: outputsOf(o)}, nil
	case *pulumirpc.UpdateRequest:
		o, err := c.update(r.Id, fieldsOf(r.News).Value)
		if err != nil {
			return nil, err
		}
		return &pulumirpc.UpdateResponse{Properties: outputsOf(o)}, nil
	case *pulumirpc.DeleteRequest:
		return &emptypb.Empty{}, c.delete(r.Id)
	}
	return nil, status.Error(codes.Unimplemented, "")
}

func fieldsOf(properties *structpb.Struct) fields {
	all := properties.GetFields()
	return fields{all["name"].GetStringValue(), all["value"].GetStringValue(), all["image"].GetStringValue()}
}

func inputsOf(o *object) value.Map {
	return value.Map{"name": o.Name, "value": o.Value, "image": o.Image}
}

// outputsOf has the id in the output, so that a replacement reaches the dependents.
func outputsOf(o *object) *structpb.Struct {
	return value.ToStruct(value.With(inputsOf(o), value.Map{"output": o.id + o.output()}))
}

func diffFields(olds, news fields) *pulumirpc.DiffResponse {
	switch {
	case olds.Image != news.Image:
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME, Diffs: []string{"image"}, Replaces: []string{"image"}}
	case olds.Value != news.Value:
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME, Diffs: []string{"value"}}
	}
	return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}
}
