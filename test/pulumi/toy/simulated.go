package main

import (
	"context"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

const thingType = "toy:index:Thing"

func (p *provider) simulated() bool { return text(p.config, "endpoint") != "" }

func (p *provider) simulate(ctx context.Context, op simcloud.Op, o simcloud.Object) (*simcloud.Object, error) {
	answer, err := simcloud.NewClient(text(p.config, "endpoint"), "").Do(ctx, simcloud.Request{Op: op, Object: o})
	return answer.Object, err
}

// createSimulated takes the object's name and parent from the inputs of those names.
func (p *provider) createSimulated(ctx context.Context, in *structpb.Struct) (*pulumirpc.CreateResponse, error) {
	made, err := p.simulate(ctx, simcloud.Create, simcloud.Object{Type: thingType, Name: text(in, "name"), Parent: text(in, "parent"), Attrs: in.AsMap()})
	if err != nil {
		return nil, err
	}
	return &pulumirpc.CreateResponse{Id: made.ID, Properties: in}, nil
}

func (p *provider) readSimulated(ctx context.Context, id string) (*pulumirpc.ReadResponse, error) {
	found, err := p.simulate(ctx, simcloud.Read, simcloud.Object{Type: thingType, ID: id})
	if err != nil || found == nil {
		return &pulumirpc.ReadResponse{}, err
	}
	// The simulated cloud gives every object a size, which is no input here.
	delete(found.Attrs, "size")
	properties, err := structpb.NewStruct(found.Attrs)
	return &pulumirpc.ReadResponse{Id: found.ID, Inputs: properties, Properties: properties}, err
}
