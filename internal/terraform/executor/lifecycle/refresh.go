package lifecycle

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/change"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

func rawState(record *tfstate.Object) *pb.RawState {
	return &pb.RawState{Json: record.Attributes, Flatmap: record.AttributesFlat}
}

// upgrade has the provider read a record. It is asked even if the schema's
// version is the same, since it may add attributes without changing that.
func (r *resource) upgrade(record *tfstate.Object) object {
	if record.SchemaVersion > r.schema.Version {
		r.fail("Resource instance managed by newer provider version",
			"The current state of %s was created by a newer provider version than is currently selected. Upgrade the %s provider to work with this state.",
			record, r.Source)
	}
	request := &pb.UpgradeResourceState_Request{TypeName: r.typeName, Version: int64(record.SchemaVersion), RawState: rawState(record)}
	answer, err := r.Plugin.Upgrade(r.ctx, request)
	r.answered(err)
	if len(answer.Diagnostics) > 0 && record.SchemaVersion == r.schema.Version {
		// It may also remove attributes, and then not be able to read them.
		if request.RawState.Json = withoutRemoved(record.Attributes, r.ty); !bytes.Equal(request.RawState.Json, record.Attributes) {
			answer, err = r.Plugin.Upgrade(r.ctx, request)
			r.answered(err)
		}
	}
	r.report(answer.Diagnostics)
	r.haltIfFailed()
	o := r.converted(answer.UpgradedState, record.Private, record.Sensitive, "upgrading")
	o.identity = r.storedIdentity(record)
	return o
}

// converted takes what the provider made of a record, which must not be lost.
func (r *resource) converted(state *pb.DynamicValue, private []byte, sensitive []schema.Path, doing string) object {
	o := r.receive(state, nil, private, sensitive)
	if o.IsNull() {
		r.blame("Provider produced null object", "gave nothing for %s when %s it", r.target.Address, doing)
		panic(halt{})
	}
	r.requireKnown(o, doing)
	return o
}

// withoutRemoved drops from JSON the attributes that the type does not have.
func withoutRemoved(text []byte, ty cty.Type) []byte {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var v any
	if decoder.Decode(&v) != nil || !dropRemoved(v, ty) {
		return text
	}
	trimmed, err := json.Marshal(v)
	if err != nil {
		return text
	}
	return trimmed
}

func dropRemoved(v any, ty cty.Type) (dropped bool) {
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			dropped = ty.IsCollectionType() && dropRemoved(element, ty.ElementType()) || dropped
		}
	case map[string]any:
		for name, element := range v {
			switch {
			case ty.IsMapType():
				dropped = dropRemoved(element, ty.ElementType()) || dropped
			case ty.IsObjectType() && ty.HasAttribute(name):
				dropped = dropRemoved(element, ty.AttributeType(name)) || dropped
			case ty.IsObjectType():
				delete(v, name)
				dropped = true
			}
		}
	}
	return dropped
}

// move has the provider take over the record of another resource type.
func (r *resource) move(record *tfstate.Object) object {
	from := record.Address.Resource.Type
	source, err := addrs.ParseProviderConfig(record.Provider)
	if err != nil {
		r.fail("Invalid state", "%s: %s.", record, err)
	}
	if !r.Catalog.Moves {
		r.fail("Move Resource State Not Supported", "Provider %s cannot take over a %s as a %s.", r.Source, from, r.typeName)
	}
	request := &pb.MoveResourceState_Request{
		SourceProviderAddress: source.Provider.String(), SourceTypeName: from, SourceSchemaVersion: int64(record.SchemaVersion),
		SourceState: rawState(record), SourcePrivate: record.Private, TargetTypeName: r.typeName,
	}
	if record.Identity != nil && record.IdentitySchemaVersion != nil {
		request.SourceIdentity = &pb.RawState{Json: record.Identity}
		request.SourceIdentitySchemaVersion = int64(*record.IdentitySchemaVersion)
	}
	answer := ask(r.task, r.Plugin.Move, request)
	o := r.converted(answer.TargetState, answer.TargetPrivate, record.Sensitive, "moving")
	o.identity = answer.TargetIdentity
	return o
}

// refresh reads an object again. It is null if it is gone.
func (r *resource) refresh(o object) object {
	answer := ask(r.task, r.Plugin.Read, &pb.ReadResource_Request{
		TypeName: r.typeName, CurrentState: r.send(o.value), Private: o.private, ProviderMeta: r.meta, ClientCapabilities: capabilities,
		CurrentIdentity: o.identity,
	})
	if answer.NewState == nil {
		// Taking this for "gone" would make the object a second time.
		r.blame("Provider produced invalid object", "gave no state for %s when reading it", r.target.Address)
		panic(halt{})
	}
	now := r.receive(answer.NewState, o.value, answer.Private, o.sensitive)
	now.identity = cmp.Or(answer.NewIdentity, o.identity)
	r.requireKnown(now, "reading")
	if len(r.schema.Block.Blocks) > 0 {
		now.value = now.becomes(change.FillBlocks(r.schema.Block, now.Value))
	}
	return now
}

// importObject finds an existing object. sensitive says where its configuration is.
func (r *resource) importObject(l engine.Locator, sensitive []schema.Path) object {
	o, others := r.tryImport(l)
	if others > 0 {
		r.add(nil, diag.Warningf("Related objects were not imported",
			"The provider returned %d objects for ID %s. Only the one for %s was taken; import the others by themselves.", others+1, l, r.target.Address)[0])
	}
	if o.IsNull() {
		r.fail("Cannot import non-existent remote object",
			"While attempting to import an existing object to %q, the provider detected that no object exists with the given id. "+
				"Only pre-existing objects can be imported; check that the id is correct and that it is associated with the provider's configured region or endpoint.",
			r.target.Address)
	}
	o.sensitive = r.schema.Block.SensitivePaths(o.Value, sensitive)
	return o
}
