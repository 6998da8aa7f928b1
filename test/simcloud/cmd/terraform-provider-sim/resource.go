package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// object implements every resource type; they differ only in these fields.
type object struct {
	provider   *simProvider
	name       string
	schema     schema.Schema
	serialised bool
}

// parentLocks is the kind of mutex with which real providers guard an API.
type parentLocks struct{ locks sync.Map }

func (p *parentLocks) lock(parent string) (unlock func()) {
	stored, _ := p.locks.LoadOrStore(parent, new(sync.Mutex))
	mu := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

// privateData is the framework's private state, whose own type is not exported.
// It holds the revision last seen, and the mark of a plan, so that the ledger
// shows whether an engine carries it through read, plan, apply and state.
type privateData interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

const (
	seenKey    = "seen"
	plannedKey = "planned"
)

func describe(ctx context.Context, private privateData) string {
	var parts []string
	for _, key := range []string{seenKey, plannedKey} {
		if value, _ := private.GetKey(ctx, key); len(value) > 0 {
			parts = append(parts, key+":"+string(value))
		}
	}
	return strings.Join(parts, ",")
}

func (r object) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = r.name
}

func (r object) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = r.schema
}

func (object) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	config := attributes(req.Config.Raw)
	if size, _ := config["size"].(json.Number); strings.HasPrefix(string(size), "-") {
		resp.Diagnostics.AddAttributeError(path.Root("size"), "Invalid size", "A size cannot be negative.")
	}
	if text, ok := config["warning"].(string); ok {
		resp.Diagnostics.AddAttributeWarning(path.Root("warning"), "The cloud has a warning", text)
	}
}

func (object) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if !req.Plan.Raw.Equal(req.State.Raw) {
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, plannedKey, []byte("true"))...)
	}
}

func (r object) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.Diagnostics = r.call(ctx, simcloud.Create, req.Plan.Raw, resp.Private, &resp.State)
}

func (r object) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	resp.Diagnostics = r.call(ctx, simcloud.Read, req.State.Raw, resp.Private, &resp.State)
}

func (r object) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.Diagnostics = r.call(ctx, simcloud.Update, req.Plan.Raw, resp.Private, &resp.State)
}

func (r object) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	resp.Diagnostics = r.call(ctx, simcloud.Delete, req.State.Raw, resp.Private, &resp.State)
}

// call sends values to the cloud, and puts its answer in state and private.
func (r object) call(ctx context.Context, op simcloud.Op, values tftypes.Value, private privateData, state *tfsdk.State) diag.Diagnostics {
	var diags diag.Diagnostics
	request := simcloud.Request{Op: op, Object: simcloud.Split(r.name, attributes(values)), Private: describe(ctx, private)}
	answer, err := r.send(ctx, request)
	if err != nil {
		diags.AddError(fmt.Sprintf("Cannot %s %s", op, request.Object.Name), err.Error())
	}
	switch {
	case answer.Object != nil:
		diags.Append(r.store(ctx, answer.Object.Values(), state)...)
		diags.Append(private.SetKey(ctx, seenKey, []byte(strconv.Itoa(answer.Object.Revision)))...)
		diags.Append(private.SetKey(ctx, plannedKey, nil)...)
	case err == nil:
		state.RemoveResource(ctx)
	}
	return diags
}

func (r object) send(ctx context.Context, request simcloud.Request) (simcloud.Response, error) {
	source, ok := request.Object.Attrs["source"].(string)
	if ok && (request.Op == simcloud.Create || request.Op == simcloud.Update) {
		content, err := os.ReadFile(source)
		if err != nil {
			return simcloud.Response{}, err
		}
		request.Object.Attrs["content"] = string(content)
	}
	if r.serialised && request.Op.Changes() {
		defer r.provider.parents.lock(request.Object.Parent)()
	}
	// Like many providers, this one does not heed Stop. simsdk does.
	return r.provider.client.Do(context.WithoutCancel(ctx), request)
}

func (r object) store(ctx context.Context, values map[string]any, state *tfsdk.State) (diags diag.Diagnostics) {
	for block := range r.schema.Blocks {
		if values[block] == nil {
			values[block] = []any{}
		}
	}
	raw, err := typed(values, r.schema.Type().TerraformType(ctx))
	if err != nil {
		diags.AddError("The object does not fit the schema", err.Error())
		return diags
	}
	state.Raw = raw
	return nil
}

func (object) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("id"), req, resp)
}

func (r object) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{0: {
		StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			resp.Diagnostics = r.adopt(ctx, req.RawState.JSON, &resp.State)
		},
	}}
}

// MoveState takes over an object of any other type.
func (r object) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{
		StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
			resp.Diagnostics = r.adopt(ctx, req.SourceRawState.JSON, &resp.TargetState)
		},
	}}
}

// adopt fills state from attributes that were stored under another schema.
func (r object) adopt(ctx context.Context, stored []byte, state *tfsdk.State) diag.Diagnostics {
	var values map[string]any
	if err := json.Unmarshal(stored, &values); err != nil {
		return diag.Diagnostics{diag.NewErrorDiagnostic("Unreadable state", err.Error())}
	}
	if old, ok := values["val"]; ok {
		values["value"] = old
	}
	return r.store(ctx, values, state)
}
