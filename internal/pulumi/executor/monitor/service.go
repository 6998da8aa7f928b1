package monitor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/asset"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

var features = map[string]pulumirpc.ResourceMonitorFeature{
	"secrets":             pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_SECRETS,
	"resourceReferences":  pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_RESOURCE_REFERENCES,
	"outputValues":        pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_OUTPUT_VALUES,
	"aliasSpecs":          pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_ALIAS_SPECS,
	"deletedWith":         pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_DELETED_WITH,
	"transforms":          pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_TRANSFORMS,
	"invokeTransforms":    pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_INVOKE_TRANSFORMS,
	"parameterization":    pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_PARAMETERIZATION,
	"invokeParent":        pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_INVOKE_PARENT,
	"replaceWith":         pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_REPLACE_WITH,
	"replacementTrigger":  pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_REPLACEMENT_TRIGGER,
	"resourceHooks":       pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_RESOURCE_HOOKS,
	"errorHooks":          pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_ERROR_HOOKS,
	"sendsOptionsToHooks": pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_SENDS_OPTIONS_TO_HOOKS,
}

// Register adds the monitor to a server.
func (m *Monitor) Register(s *grpc.Server) { pulumirpc.RegisterResourceMonitorServer(s, service{m: m}) }

type service struct {
	pulumirpc.UnimplementedResourceMonitorServer
	m *Monitor
}

func (service) SupportsFeature(_ context.Context, req *pulumirpc.SupportsFeatureRequest) (*pulumirpc.SupportsFeatureResponse, error) {
	_, ok := features[req.Id]
	return &pulumirpc.SupportsFeatureResponse{HasSupport: ok}, nil
}

func (s service) GetDeploymentInfo(context.Context, *emptypb.Empty) (*pulumirpc.DeploymentInfo, error) {
	p := &s.m.spec.Project
	return &pulumirpc.DeploymentInfo{
		Project: p.Name, Stack: p.Stack, Organization: p.Organization, Config: p.Config, ConfigSecretKeys: p.SecretKeys,
		DryRun: s.m.spec.Preview, Parallel: launch.Parallel, SupportedFeatures: slices.Sorted(maps.Values(features)),
	}, nil
}

// relay hashes the assets among a request's properties, which only this machine can read, and sends it on.
func relay[T any, P interface {
	*T
	proto.Message
}](s service, kind task.AskKind, what string, request proto.Message, properties *structpb.Struct) (P, error) {
	hasAssets := false
	if !inspect(structpb.NewStructValue(properties), deepest, &hasAssets) {
		return nil, s.refuse("the properties of %s are nested more than %d deep; is one of them cyclic?", what, deepest)
	}
	if hasAssets {
		hashed, err := asset.Hash(s.m.ctx, value.FromStruct(properties), s.m.dir)
		if err != nil {
			return nil, s.refuse("%s: %v", what, err)
		}
		properties.Fields = value.ToStruct(hashed).Fields
	}
	response := P(new(T))
	return response, s.m.relay(kind, request, response)
}

// deepest keeps a record well within what can be decoded again.
const deepest = 500

func inspect(v *structpb.Value, depth int, hasAssets *bool) (ok bool) {
	if depth == 0 {
		return false
	}
	if sig := v.GetStringValue(); sig == value.SigAsset || sig == value.SigArchive {
		*hasAssets = true
	}
	for _, e := range v.GetStructValue().GetFields() {
		if !inspect(e, depth-1, hasAssets) {
			return false
		}
	}
	return !slices.ContainsFunc(v.GetListValue().GetValues(), func(e *structpb.Value) bool { return !inspect(e, depth-1, hasAssets) })
}

// refuse fails the run, and not only the request, which user code could shrug off.
func (s service) refuse(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	_, _ = s.m.Ask(task.AskRefused, []byte(message))
	return errors.New(message)
}

func (s service) RegisterResource(_ context.Context, req *pulumirpc.RegisterResourceRequest) (*pulumirpc.RegisterResourceResponse, error) {
	what := fmt.Sprintf("%s %q", req.Type, req.Name)
	s.m.mu.Lock()
	s.m.last = what
	s.m.mu.Unlock()
	req.StackTrace = nil
	return relay[pulumirpc.RegisterResourceResponse](s, task.AskRegister, what, req, req.Object)
}

func (s service) ReadResource(_ context.Context, req *pulumirpc.ReadResourceRequest) (*pulumirpc.ReadResourceResponse, error) {
	req.StackTrace = nil
	return relay[pulumirpc.ReadResourceResponse](s, task.AskRead, req.Name, req, req.Properties)
}

func (s service) RegisterResourceOutputs(_ context.Context, req *pulumirpc.RegisterResourceOutputsRequest) (*emptypb.Empty, error) {
	return relay[emptypb.Empty](s, task.AskOutputs, req.Urn, req, req.Outputs)
}

func (s service) Invoke(_ context.Context, req *pulumirpc.ResourceInvokeRequest) (*pulumirpc.ResourceInvokeResponse, error) {
	req.StackTrace = nil
	return relay[pulumirpc.ResourceInvokeResponse](s, task.AskInvoke, req.Tok, req, req.Args)
}

func (s service) Call(_ context.Context, req *pulumirpc.ResourceCallRequest) (*pulumirpc.CallResponse, error) {
	req.StackTrace = nil
	return relay[pulumirpc.CallResponse](s, task.AskCall, req.Tok, req, req.Args)
}

func (s service) RegisterPackage(_ context.Context, req *pulumirpc.RegisterPackageRequest) (*pulumirpc.RegisterPackageResponse, error) {
	if req.Extension != nil {
		return nil, s.refuse("the package %s extends %s; extension packages are not supported", req.Extension.Name, req.Name)
	}
	return relay[pulumirpc.RegisterPackageResponse](s, task.AskPackage, req.Name, req, nil)
}

func (s service) RegisterStackTransform(_ context.Context, req *pulumirpc.Callback) (*emptypb.Empty, error) {
	return relay[emptypb.Empty](s, task.AskTransform, "a transform", req, nil)
}

func (s service) RegisterStackInvokeTransform(_ context.Context, req *pulumirpc.Callback) (*emptypb.Empty, error) {
	return relay[emptypb.Empty](s, task.AskInvokeTransform, "a transform", req, nil)
}

func (s service) RegisterResourceHook(_ context.Context, req *pulumirpc.RegisterResourceHookRequest) (*emptypb.Empty, error) {
	s.m.hasHooks.Store(true)
	return relay[emptypb.Empty](s, task.AskHook, req.Name, req, nil)
}

func (s service) RegisterErrorHook(_ context.Context, req *pulumirpc.RegisterErrorHookRequest) (*emptypb.Empty, error) {
	s.m.hasHooks.Store(true)
	return relay[emptypb.Empty](s, task.AskErrorHook, req.Name, req, nil)
}

func (s service) ExistsResource(_ context.Context, req *pulumirpc.ExistsResourceRequest) (*pulumirpc.ExistsResourceResponse, error) {
	return relay[pulumirpc.ExistsResourceResponse](s, task.AskExists, req.Type, req, req.Properties)
}

func (s service) SignalAndWaitForShutdown(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	s.m.finish.Do(func() { close(s.m.finished) })
	select {
	case <-s.m.released:
	case <-s.m.ctx.Done():
	}
	return &emptypb.Empty{}, nil
}
