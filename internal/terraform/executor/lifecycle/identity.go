package lifecycle

import (
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// storedIdentity gives a record's identity in the provider's present schema, or nil.
func (r *resource) storedIdentity(record *tfstate.Object) *pb.ResourceIdentityData {
	if len(r.schema.Identity) == 0 || record.Identity == nil || record.IdentitySchemaVersion == nil {
		return nil
	}
	version := *record.IdentitySchemaVersion
	if version > r.schema.IdentityVersion {
		r.fail("Resource instance managed by newer provider version",
			"The identity of %s was stored by a newer provider version than is currently selected. Upgrade the %s provider to work with this state.", record, r.Source)
	}
	ty := r.schema.IdentityType()
	if identity, err := ctyjson.Unmarshal(record.Identity, ty); err == nil && version == r.schema.IdentityVersion {
		return &pb.ResourceIdentityData{IdentityData: r.encoded(&value{Value: identity}, ty)}
	}
	request := &pb.UpgradeResourceIdentity_Request{TypeName: r.typeName, Version: int64(version), RawIdentity: &pb.RawState{Json: record.Identity}}
	return ask(r.task, r.newer().UpgradeIdentity, request).UpgradedIdentity
}

// recordIdentity stores an identity. One that cannot be stored leaves the record's as it was:
// that is no reason to lose an object that has just been made.
func (r *resource) recordIdentity(record *tfstate.Object, given *pb.ResourceIdentityData) {
	if len(r.schema.Identity) == 0 || given == nil {
		return
	}
	ty := r.schema.IdentityType()
	identity, err := schema.Value{Data: given.IdentityData.GetMsgpack()}.DecodeUnmarked(ty)
	if err != nil || identity.IsNull() {
		return
	}
	if text, err := ctyjson.Marshal(identity, ty); err == nil {
		record.Identity = text
		record.IdentitySchemaVersion = new(r.schema.IdentityVersion)
	}
}

// encodeIdentity takes a Locator's JSON, in which attributes may be left out.
func (r *resource) encodeIdentity(text string) *pb.ResourceIdentityData {
	if text == "" {
		return nil
	}
	ty := r.schema.IdentityType()
	identity, err := ctyjson.Unmarshal([]byte(text), ty)
	if err != nil {
		r.fail("Invalid identity", "Provider %s no longer knows a %s by %s: %s.", r.Source, r.typeName, text, err)
	}
	return &pb.ResourceIdentityData{IdentityData: r.encoded(&value{Value: identity}, ty)}
}
