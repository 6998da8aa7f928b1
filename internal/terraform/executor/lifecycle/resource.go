package lifecycle

import (
	"bytes"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/change"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// resource is a task about one resource instance.
type resource struct {
	*task
	target   *step.Target
	typeName string
	schema   *schema.Resource
	ty       cty.Type
	meta     *pb.DynamicValue
}

// object is a value in the current schema with what goes along with it.
type object struct {
	*value
	sensitive []schema.Path
	private   []byte
	// identity is nil if the provider has given none.
	identity *pb.ResourceIdentityData
}

func (t *task) resource(target *step.Target) *resource {
	r := &resource{task: t, target: target, typeName: target.Address.Resource.Type}
	mode := target.Address.Resource.Mode
	if r.schema = t.lookUp(t.Catalog.Types(mode), r.typeName); r.schema == nil {
		t.fail("Invalid "+mode.Noun(), "The provider %s does not support %s %q.", t.Source, mode.Noun(), r.typeName)
	}
	r.ty = r.schema.Block.ImpliedType()
	if !target.Mock.IsZero() {
		r.useMock()
	}
	if !target.Meta.IsZero() {
		r.meta = &pb.DynamicValue{Msgpack: target.Meta.Data}
	} else if t.Catalog.Meta != nil {
		r.meta = &pb.DynamicValue{Msgpack: null}
	}
	return r
}

func (r *resource) none() object { return object{value: nullOf(r.ty)} }

func (r *resource) send(v *value) *pb.DynamicValue { return r.encoded(v, r.ty) }

// receive takes an object from the provider. It is sensitive where the schema
// says so, and at those of the given paths that it has. like is a value that it
// may well equal, which then need not be decoded again.
func (r *resource) receive(encoded *pb.DynamicValue, like *value, private []byte, sensitive []schema.Path) object {
	v := like
	if like == nil || like.data == nil || !bytes.Equal(like.data, encoded.GetMsgpack()) {
		v = r.received(encoded, r.ty)
	}
	if !v.IsKnown() {
		r.blame("Provider produced invalid object", "produced an object that is wholly unknown")
		panic(halt{})
	}
	if len(r.schema.Block.WriteOnlyPaths(v.Value)) > 0 {
		// Whatever the provider does, these must reach neither plan nor state.
		v = &value{Value: change.Without(r.schema.Block, v.Value, func(a *schema.Attribute) bool { return a.WriteOnly })}
	}
	return object{value: v, sensitive: r.schema.Block.SensitivePaths(v.Value, sensitive), private: private}
}

// requireKnown ends the task if the provider left part of an existing object unknown.
func (r *resource) requireKnown(o object, doing string) {
	if !o.IsWhollyKnown() {
		r.blame("Provider produced invalid object", "left values of %s unknown when %s it", r.target.Address, doing)
		panic(halt{})
	}
}

// maxFaults bounds the errors that one bad answer gives.
const maxFaults = 10

// blameFaults reports the faults found between some objects. did has a %s for the address.
func (r *resource) blameFaults(summary, did string, faults []change.Fault, between ...object) {
	if len(faults) == 0 {
		return
	}
	var secrets []schema.Path
	for _, o := range between {
		secrets = slices.Concat(secrets, r.schema.Block.SensitivePaths(o.Value, o.sensitive), r.schema.Block.WriteOnlyPaths(o.Value))
	}
	for _, f := range faults[:min(len(faults), maxFaults)] {
		r.blame(summary, did+": %s", r.target.Address, f.Describe(secrets))
	}
}

// export encodes an object for the answer. No object is the zero value.
func (r *resource) export(o object) schema.Value {
	if o.IsNull() {
		return schema.Value{}
	}
	return schema.Value{Data: r.send(o.value).Msgpack, Sensitive: o.sensitive}
}

// newRecord is the record of an object that has had none.
func (r *resource) newRecord() *tfstate.Object {
	return &tfstate.Object{Dependencies: r.target.Dependencies, CreateBeforeDestroy: r.target.CreateBeforeDestroy, SkipDestroy: r.target.SkipDestroy}
}

// record is base with an object's attributes, at the target's address.
func (r *resource) record(base *tfstate.Object, o object) *tfstate.Object {
	out := base.Clone()
	out.Address, out.Provider, out.Private = r.target.Address, r.target.Provider, o.private
	if err := out.SetUnmarkedValue(o.Value, o.sensitive, r.schema); err != nil {
		r.fail("Failed to encode the object", "The attributes of %s cannot be stored: %s.", r.target.Address, err)
	}
	r.recordIdentity(out, o.identity)
	return out
}

// identify gives progress the object's id, or else its name.
func (r *resource) identify(o object) {
	for _, name := range []string{"id", "name"} {
		path := schema.Attr(name)
		id, ok := path.Get(o.Value)
		if ok && id.Type() == cty.String && id.IsKnown() && !id.IsNull() && !slices.ContainsFunc(o.sensitive, path.HasPrefix) {
			r.result.ID = id.AsString()
			return
		}
	}
}

func (r *resource) readData(read *step.Read) {
	r.validate(step.OfDataSource, r.typeName, read.Config)
	r.haltIfFailed()
	answer := ask(r.task, r.Plugin.ReadDataSource, &pb.ReadDataSource_Request{
		TypeName: r.typeName, Config: &pb.DynamicValue{Msgpack: read.Config.Data}, ProviderMeta: r.meta, ClientCapabilities: capabilities,
	})
	found := r.receive(answer.State, nil, nil, read.Config.Sensitive)
	if found.IsNull() {
		r.blame("Provider produced null object", "produced a null value for %s", r.target.Address)
		return
	}
	r.requireKnown(found, "reading")
	r.identify(found)
	r.answer.Value, r.answer.Object = r.export(found), r.record(r.newRecord(), found)
	// OpenTofu stores only the configuration's marks. Readers add the schema's.
	r.answer.Object.Sensitive = slices.DeleteFunc(r.answer.Object.Sensitive, func(p schema.Path) bool { return !p.In(read.Config.Sensitive) })
}
