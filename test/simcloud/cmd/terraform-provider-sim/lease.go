package main

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// lease is the ephemeral resource.
type lease struct{ provider *simProvider }

// terms are a lease's attributes. They are its private data too.
type terms struct {
	Name    string  `tfsdk:"name"`
	RenewMS *int64  `tfsdk:"renew_ms"`
	Secret  *string `tfsdk:"secret"`
}

func (t terms) renewAt() time.Time {
	if t.RenewMS == nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(*t.RenewMS) * time.Millisecond)
}

func (lease) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "sim_lease"
}

func (lease) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"name":     schema.StringAttribute{Required: true},
		"renew_ms": schema.Int64Attribute{Optional: true},
		"secret":   schema.StringAttribute{Computed: true},
	}
}

func (l lease) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var t terms
	resp.Diagnostics.Append(req.Config.Get(ctx, &t)...)
	private, _ := json.Marshal(t) // It is plain data.
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, "terms", private)...)
	l.tell(ctx, simcloud.Open, private, &resp.Diagnostics)
	// No configuration then spells the secret, so tests can search for it.
	backwards := []rune(t.Name)
	slices.Reverse(backwards)
	t.Secret = new("leased-" + string(backwards))
	resp.Diagnostics.Append(resp.Result.Set(ctx, t)...)
	resp.RenewAt = t.renewAt()
}

func (l lease) Renew(ctx context.Context, req ephemeral.RenewRequest, resp *ephemeral.RenewResponse) {
	private, _ := req.Private.GetKey(ctx, "terms") // tell reports its absence.
	resp.RenewAt = l.tell(ctx, simcloud.Renew, private, &resp.Diagnostics).renewAt()
}

func (l lease) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	private, _ := req.Private.GetKey(ctx, "terms") // tell reports its absence.
	l.tell(ctx, simcloud.Close, private, &resp.Diagnostics)
}

func (l lease) tell(ctx context.Context, op simcloud.Op, private []byte, diags *diag.Diagnostics) (t terms) {
	err := json.Unmarshal(private, &t)
	if err == nil {
		_, err = l.provider.client.Do(ctx, simcloud.Request{Op: op, Object: simcloud.Object{Type: "sim_lease", Name: t.Name}})
	}
	if err != nil {
		diags.AddError("Cannot "+string(op)+" "+t.Name, err.Error())
	}
	return t
}
