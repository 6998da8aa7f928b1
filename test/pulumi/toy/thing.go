package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// text returns a property as text, even if it is secret.
func text(s *structpb.Struct, key string) string {
	v := s.GetFields()[key]
	if secret := v.GetStructValue().GetFields()["value"]; secret != nil {
		v = secret
	}
	if v == nil {
		return ""
	}
	return fmt.Sprint(v.AsInterface())
}

func with(s *structpb.Struct, key, value string) *structpb.Struct {
	out := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	maps.Copy(out.Fields, s.GetFields())
	out.Fields[key] = structpb.NewStringValue(value)
	return out
}

func diff(olds, news *structpb.Struct, replacing ...string) *pulumirpc.DiffResponse {
	resp := &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE, DeleteBeforeReplace: text(news, "deleteFirst") != ""}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(olds.GetFields())), maps.Keys(news.GetFields()))
	slices.Sort(keys)
	for _, k := range slices.Compact(keys) {
		if k == "serial" || proto.Equal(olds.GetFields()[k], news.GetFields()[k]) {
			continue
		}
		resp.Changes, resp.Diffs = pulumirpc.DiffResponse_DIFF_SOME, append(resp.Diffs, k)
		if slices.Contains(replacing, k) {
			resp.Replaces = append(resp.Replaces, k)
		}
	}
	return resp
}

// Check gives a default, which is kept as long as the object is.
func (*provider) Check(_ context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	if text(req.News, "fail") == "check" {
		return &pulumirpc.CheckResponse{Failures: []*pulumirpc.CheckFailure{{Property: "fail", Reason: "it is told to"}}}, nil
	}
	born := text(req.Olds, "born")
	if born == "" {
		born = "as " + req.Name
	}
	return &pulumirpc.CheckResponse{Inputs: with(req.News, "born", born)}, nil
}

func (*provider) Diff(_ context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	if text(req.News, "noDiff") != "" {
		return &pulumirpc.DiffResponse{}, nil
	}
	return diff(req.OldInputs, req.News, "fixed", "needs"), nil
}

func (p *provider) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	in := req.Properties
	if req.Preview {
		return &pulumirpc.CreateResponse{Properties: in}, nil
	}
	if p.simulated() {
		return p.createSimulated(ctx, in)
	}
	needs := text(in, "needs")
	if needs != "" && p.cloud.get(needs) == nil {
		return nil, fmt.Errorf("%s does not exist", needs)
	}
	if text(in, "fail") == "create" {
		return nil, fmt.Errorf("the cloud refuses the value %q", text(in, "value"))
	}
	if source := in.GetFields()["copy"]; source != nil {
		content, err := os.ReadFile(cmp.Or(source.GetStringValue(), text(source.GetStructValue(), "path")))
		if err != nil {
			return nil, err
		}
		in = with(in, "copied", string(content))
	}
	if account := os.Getenv("ACCT_KEY"); account != "" {
		in = with(in, "account", account)
	}
	p.dawdle(ctx, in)
	id := p.cloud.newID(req.Name)
	if p.cloud.put(id, in); needs != "" {
		check(os.MkdirAll(p.cloud.path("needs", needs, id), 0o700))
	}
	if gate := text(in, "gate"); gate != "" {
		await(ctx, func() bool { _, err := os.Stat(p.cloud.path(gate)); return err == nil })
	}
	failure := text(in, "fail")
	if stall := text(in, "stall"); stall != "" {
		<-p.cancelled
		failure = stall
	}
	outputs := with(in, "serial", id)
	switch failure {
	case "silent":
		return nil, errors.New("the request was dropped")
	case "crash":
		os.Exit(2)
	case "partial":
		s, err := status.New(codes.Unknown, "it did not start").WithDetails(
			&pulumirpc.ErrorResourceInitFailed{Id: id, Properties: outputs, Reasons: []string{"it did not start"}})
		check(err)
		return nil, s.Err()
	}
	return &pulumirpc.CreateResponse{Id: id, Properties: outputs}, nil
}

func (p *provider) dawdle(ctx context.Context, in *structpb.Struct) {
	delay, _ := strconv.Atoi(text(in, "delay"))
	time.Sleep(time.Duration(delay) * time.Millisecond)
	if wanted, _ := strconv.Atoi(text(in, "meet")); wanted > 0 {
		// Each entry is two bytes long.
		p.cloud.append("meeting", 1)
		await(ctx, func() bool {
			info, err := os.Stat(p.cloud.path("meeting"))
			return err == nil && info.Size() >= 2*int64(wanted)
		})
	}
}

func (p *provider) Read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	if p.simulated() {
		return p.readSimulated(ctx, req.Id)
	}
	object := p.cloud.get(req.Id)
	if object == nil {
		return &pulumirpc.ReadResponse{}, nil
	}
	return &pulumirpc.ReadResponse{Id: req.Id, Inputs: object, Properties: with(object, "serial", req.Id)}, nil
}

func (p *provider) Update(_ context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	if !req.Preview {
		if text(req.News, "fail") == "update" || p.cloud.get(req.Id) == nil {
			return nil, errors.New("the cloud refuses the update")
		}
		p.cloud.put(req.Id, req.News)
	}
	return &pulumirpc.UpdateResponse{Properties: with(req.News, "serial", req.Id)}, nil
}

func (p *provider) Delete(_ context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	if other := p.cloud.neededBy(req.Id); other != "" {
		return nil, fmt.Errorf("%s still needs it", other)
	}
	if text(p.cloud.get(req.Id), "fail") == "delete" {
		return nil, errors.New("the cloud refuses the delete")
	}
	return &emptypb.Empty{}, os.Remove(p.cloud.path("objects", req.Id))
}
