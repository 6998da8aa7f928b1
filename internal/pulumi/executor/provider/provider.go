// Package provider speaks Pulumi's provider protocol to one plugin process, and
// makes for each step the calls that Pulumi's engine would make.
package provider

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Provider is a configured plugin. It is safe for concurrent use.
type Provider struct {
	plugin  *launch.Plugin
	client  pulumirpc.ResourceProviderClient
	preview bool
	dir     string

	self *record.Resource
	// own is the plan of the provider resource itself, if it was registered.
	own *task.Plan
	// configured is false in a preview that does not know all of the configuration.
	configured bool
	accepts    value.Peer
	abilities  task.Abilities
	previews   bool
	shook      bool
	// cancelled says that the plugin was told to wind up its calls.
	cancelled atomic.Bool
}

// Open configures a plugin that has just started. Assets are read from dir.
func Open(ctx context.Context, plugin *launch.Plugin, spec *task.Spec, engineAddress, dir string) (*Provider, error) {
	self := *spec.Provider
	p := &Provider{plugin: plugin, client: pulumirpc.NewResourceProviderClient(plugin.Conn), preview: spec.Preview, dir: dir, self: &self}
	if err := p.handshake(ctx, engineAddress); err != nil {
		return nil, p.explain(err)
	}
	if err := p.parameterize(ctx); err != nil {
		return nil, p.explain(err)
	}
	if job := spec.Register; job != nil {
		var err error
		if p.own, err = p.planSelf(ctx, job); err != nil {
			return nil, p.explain(err)
		}
		self.ID, self.Inputs = job.Configuration(p.own, self.ID)
	}
	return p, p.explain(p.configure(ctx))
}

func (p *Provider) handshake(ctx context.Context, engineAddress string) error {
	resp, err := p.client.Handshake(ctx, &pulumirpc.ProviderHandshakeRequest{
		EngineAddress: engineAddress, RootDirectory: &p.plugin.Dir, ProgramDirectory: &p.plugin.Dir,
		ConfigureWithUrn: true, InvokeWithPreview: true, SendsOldOutputsToCheck: true,
	})
	if status.Code(err) == codes.Unimplemented {
		return nil
	}
	p.shook, p.previews = true, true
	p.abilities.Naming = resp.GetSupportsAutonamingConfiguration()
	p.accepts = value.Peer{Secrets: resp.GetAcceptSecrets(), References: resp.GetAcceptResources(), Outputs: resp.GetAcceptOutputs()}
	return err
}

func (p *Provider) parameterize(ctx context.Context) error {
	internal, _ := p.self.Inputs[task.Internal].(value.Map)
	if _, ok := internal["parameterization"]; !ok {
		return nil
	}
	parameter, err := base64.StdEncoding.DecodeString(value.Text(internal, "parameterization"))
	if err != nil {
		return fmt.Errorf("reading the provider's parameterization: %w", err)
	}
	return Parameterize(ctx, p.client, urn.Package(p.self.Type()), value.Text(p.self.Inputs, "version"), parameter)
}

// Parameterize turns a plugin into the provider of a package.
func Parameterize(ctx context.Context, client pulumirpc.ResourceProviderClient, pkg, version string, parameter []byte) error {
	resp, err := client.Parameterize(ctx, &pulumirpc.ParameterizeRequest{Parameters: &pulumirpc.ParameterizeRequest_Value{
		Value: &pulumirpc.ParameterizeRequest_ParametersValue{Name: pkg, Version: version, Value: parameter},
	}})
	if err == nil && resp.Name != pkg {
		err = fmt.Errorf("the plugin was to provide %q, but provides %q", pkg, resp.Name)
	}
	return err
}

func (p *Provider) configure(ctx context.Context) error {
	config := task.Config(p.self.Inputs)
	if value.HasUnknown(config) {
		return nil
	}
	typ, name := p.self.Type(), urn.Name(p.self.URN)
	variables := map[string]string{}
	for k, v := range (value.Peer{}).Adapt(config) {
		text, isText := v.(string)
		if !isText {
			data, _ := json.Marshal(v)
			text = string(data)
		}
		if k != "version" {
			variables[urn.Package(typ)+":config:"+k] = text
		}
	}
	resp, err := p.client.Configure(ctx, &pulumirpc.ConfigureRequest{
		Urn: &p.self.URN, Name: &name, Type: &typ, Id: &p.self.ID, Args: value.ToStruct(config),
		Variables:     variables, //nolint:staticcheck // Older providers read nothing else.
		AcceptSecrets: true, AcceptResources: true, SendsOldInputs: true, SendsOldInputsToDelete: true,
	})
	if err != nil {
		return err
	}
	if p.configured = true; !p.shook {
		p.previews = resp.SupportsPreview
		p.abilities.Naming = resp.SupportsAutonamingConfiguration
		p.accepts = value.Peer{Secrets: resp.AcceptSecrets, References: resp.AcceptResources, Outputs: resp.AcceptOutputs}
	}
	return nil
}

// Secrets returns the provider's configuration, whose secrets are not to be shown.
func (p *Provider) Secrets() value.Map { return p.self.Inputs }

// Cancel tells the plugin, once, to wind up its calls. Their answers come as usual.
func (p *Provider) Cancel() {
	if p.cancelled.Swap(true) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	// A plugin that cannot be cancelled is waited for, whatever it says here.
	_, _ = p.client.Cancel(ctx, &emptypb.Empty{})
}

// lost reports whether an error is the lack of an answer, rather than an answer.
func (p *Provider) lost(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.Canceled, codes.DeadlineExceeded:
		return true
	case codes.Internal, codes.ResourceExhausted:
		// These codes also come from this side, for an answer that was cut off or could not be read.
		message := status.Convert(err).Message()
		return p.plugin.Exited() || strings.HasPrefix(message, "grpc:") || strings.Contains(message, "RST_STREAM") ||
			strings.Contains(message, "unexpected EOF")
	}
	return false
}

// lastWords is how long a plugin whose connection broke is given to exit.
const lastWords = 2 * time.Second

// explain words a provider's error for the user.
func (p *Provider) explain(err error) error {
	s, fromProvider := status.FromError(err)
	if err == nil || !fromProvider {
		return err
	}
	if s.Code() == codes.Unavailable {
		select {
		case <-p.plugin.Done():
			return errors.New("the provider " + p.plugin.Ending())
		case <-time.After(lastWords):
		}
	}
	lines := []string{s.Message()}
	for _, detail := range s.Details() {
		switch d := detail.(type) {
		case *pulumirpc.ConfigureErrorMissingKeys:
			for _, key := range d.MissingKeys {
				lines = append(lines, fmt.Sprintf("%s is not set (%s); set it with `flotilla config set`", key.Name, key.Description))
			}
		case *pulumirpc.InputPropertiesError:
			for _, e := range d.Errors {
				lines = append(lines, e.PropertyPath+": "+e.Reason)
			}
		case *pulumirpc.ErrorResourceInitFailed:
			lines = append(lines, d.Reasons...)
		case *pulumirpc.ErrorCause:
			lines = append(lines, d.Message)
		}
	}
	return errors.New(strings.Join(slices.Compact(lines), "\n"))
}

// partial returns what a provider says it made before it failed, or nil.
func partial(err error) *pulumirpc.ErrorResourceInitFailed {
	for _, detail := range status.Convert(err).Details() {
		if made, ok := detail.(*pulumirpc.ErrorResourceInitFailed); ok {
			return made
		}
	}
	return nil
}

func invalid(failures []*pulumirpc.CheckFailure) error {
	var errs []error
	for _, f := range failures {
		if f.Property == "" {
			errs = append(errs, errors.New(f.Reason))
		} else {
			errs = append(errs, fmt.Errorf("%s: %s", f.Property, f.Reason))
		}
	}
	return errors.Join(errs...)
}

// send gives properties as the provider takes them.
func (p *Provider) send(m value.Map) *structpb.Struct { return p.sendFor(m, p.preview) }

// sendFor is send for a call that may be a preview though the run is none.
func (p *Provider) sendFor(m value.Map, preview bool) *structpb.Struct {
	return value.ToStruct(value.Peer{Secrets: p.accepts.Secrets, References: p.accepts.References, Unknowns: preview}.Adapt(m))
}

// sendHashes is send without the content of assets.
func (p *Provider) sendHashes(m value.Map) *structpb.Struct {
	return p.send(value.Peer{Secrets: true, References: true, Unknowns: true, HashesOnly: true}.Adapt(m))
}

// receive reads the provider's answer to the properties that it was sent.
func (p *Provider) receive(answer *structpb.Struct, sent value.Map) value.Map {
	m := value.Plain(value.FromStruct(answer))
	if !p.accepts.Secrets {
		m = value.MarkLike(m, sent)
	}
	return m
}
