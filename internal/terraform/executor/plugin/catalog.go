package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

// Catalog is all of a provider's schemas. Each type's is decoded when it is first
// asked for. It is safe for concurrent use.
type Catalog struct {
	// Config, Meta and Functions are as in schema.Provider.
	Config    *schema.Block
	Meta      *schema.Block
	Functions map[string]*schema.Function

	Resources   Types
	DataSources Types
	Ephemerals  Types

	// PlansDestroy says that the provider wants to be asked before a deletion.
	PlansDestroy bool
	// Moves says that it may take over objects of other types.
	Moves bool
	// Optional says that a process works without having been asked for its schemas.
	Optional bool

	protocol   int
	response   *pb.GetProviderSchema_Response
	identities *pb.GetResourceIdentitySchemas_Response
}

// Types is a provider's types of one mode.
type Types map[string]func() (*schema.Resource, error)

// Types gives the types of a mode.
func (c *Catalog) Types(mode addrs.Mode) Types {
	return [...]Types{c.Resources, c.DataSources, c.Ephemerals}[mode]
}

// Get returns the schema of a type, or nil if there is no such type.
func (t Types) Get(name string) (*schema.Resource, error) {
	if decode := t[name]; decode != nil {
		return decode()
	}
	return nil, nil
}

// Names lists the types in order.
func (t Types) Names() []string { return slices.Sorted(maps.Keys(t)) }

// Catalog asks the plugin for its schemas.
func (p *Process) Catalog(ctx context.Context) (*Catalog, error) {
	response, err := call[pb.GetProviderSchema_Response](ctx, p, getSchema, &pb.GetProviderSchema_Request{})
	if err != nil {
		return nil, err
	}
	for _, d := range response.Diagnostics {
		if d.Severity != pb.Diagnostic_WARNING {
			return nil, fmt.Errorf("%s: %s", d.Summary, d.Detail)
		}
	}
	identities, err := call[pb.GetResourceIdentitySchemas_Response](ctx, p, getIdentities, &pb.GetResourceIdentitySchemas_Request{})
	if err != nil && (ctx.Err() != nil || errors.Is(err, ErrCrashed)) {
		return nil, err
	}
	// An older provider does not have the method, and so has no identities.
	return newCatalog(p.protocol, response, identities)
}

func newCatalog(protocol int, r *pb.GetProviderSchema_Response, identities *pb.GetResourceIdentitySchemas_Response) (c *Catalog, err error) {
	c = &Catalog{
		Functions:    make(map[string]*schema.Function, len(r.Functions)),
		Resources:    lazyTypes(protocol, r.ResourceSchemas, identities.GetIdentitySchemas()),
		DataSources:  lazyTypes(protocol, r.DataSourceSchemas, nil),
		Ephemerals:   lazyTypes(protocol, r.EphemeralResourceSchemas, nil),
		PlansDestroy: r.ServerCapabilities.GetPlanDestroy(),
		Moves:        r.ServerCapabilities.GetMoveResourceState(),
		Optional:     r.ServerCapabilities.GetGetProviderSchemaOptional(),
		protocol:     protocol,
		response:     r,
		identities:   identities,
	}
	conv := converter{protocol: protocol}
	c.Config = conv.block(r.Provider.GetBlock())
	if r.ProviderMeta.GetBlock() != nil {
		c.Meta = conv.block(r.ProviderMeta.Block)
	}
	for name, f := range r.Functions {
		c.Functions[name] = conv.function(f)
	}
	if conv.err != nil {
		return nil, fmt.Errorf("the provider's schema is invalid: %w", conv.err)
	}
	return c, nil
}

func lazyTypes(protocol int, encoded map[string][]byte, identities map[string]*pb.ResourceIdentitySchema) Types {
	types := make(Types, len(encoded))
	for name, data := range encoded {
		types[name] = sync.OnceValues(func() (*schema.Resource, error) {
			var s pb.Schema
			conv := converter{protocol: protocol, err: proto.Unmarshal(data, &s)}
			if s.Version < 0 {
				conv.err = errors.New("its version is negative")
			}
			r := &schema.Resource{Version: uint64(s.Version), Block: conv.block(s.Block), Identity: identityAttributes(identities[name])}
			r.IdentityVersion = uint64(identities[name].GetVersion())
			if conv.err != nil {
				return nil, fmt.Errorf("the provider's schema for %s is invalid: %w", name, conv.err)
			}
			return r, nil
		})
	}
	return types
}

// CatalogOf is the catalog of a provider that is not a plugin.
func CatalogOf(s *schema.Provider) *Catalog {
	ready := func(all map[string]*schema.Resource) Types {
		types := Types{}
		for name, r := range all {
			types[name] = func() (*schema.Resource, error) { return r, nil }
		}
		return types
	}
	return &Catalog{
		Config: s.Config, Meta: s.Meta, Functions: s.Functions,
		Resources: ready(s.Resources), DataSources: ready(s.DataSources), Moves: true,
	}
}

// Encode gives a plugin's catalog as bytes: its protocol, its identities with their
// length, then its schemas.
func (c *Catalog) Encode() ([]byte, error) {
	identities, err := proto.Marshal(c.identities)
	if err != nil {
		return nil, err
	}
	return proto.MarshalOptions{}.MarshalAppend(protowire.AppendBytes([]byte{byte(c.protocol)}, identities), c.response)
}

// DecodeCatalog undoes Encode.
func DecodeCatalog(data []byte) (*Catalog, error) {
	if len(data) == 0 {
		return nil, errors.New("the catalog is empty")
	}
	first, size := protowire.ConsumeBytes(data[1:])
	if size < 0 {
		return nil, protowire.ParseError(size)
	}
	var identities pb.GetResourceIdentitySchemas_Response
	var response pb.GetProviderSchema_Response
	if err := errors.Join(proto.Unmarshal(first, &identities), proto.Unmarshal(data[1+size:], &response)); err != nil {
		return nil, err
	}
	return newCatalog(int(data[0]), &response, &identities)
}
