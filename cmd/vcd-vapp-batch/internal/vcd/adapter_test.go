package vcd_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/flotilla-iac/flotilla/cmd/vcd-vapp-batch/internal/vcd"
)

type object = map[string]any

func with(base object, more ...object) object {
	for _, m := range more {
		maps.Copy(base, m)
	}
	return base
}

func vm(name string, more ...object) object {
	return with(object{"name": name, "vapp_name": "web app", "vapp_template_id": "urn:vcloud:vapptemplate:t1", "org": nil, "id": nil}, more...)
}

// run gives the answer for each VM, by name: an id, an error, or "pending".
func run(t *testing.T, d *director, provider object, vms ...object) (answers map[string]string, log string) {
	t.Helper()
	var items []object
	answers = map[string]string{}
	for _, values := range vms {
		items = append(items, object{"address": values["name"], "values": values})
		answers[values["name"].(string)] = "pending"
	}
	in, _ := json.Marshal(object{"type": "vcd_vapp_vm", "key": "web app", "items": items,
		"provider": with(object{"url": d.URL + "/api", "user": "me", "password": nil, "org": "acme", "vdc": "dc", "allow_unverified_ssl": true}, provider)})
	var stdout, stderr bytes.Buffer
	env := map[string]string{"VCD_PASSWORD": "planted"}
	adapter := vcd.Adapter{Getenv: func(name string) string { return env[name] }, Log: &stderr, Poll: time.Millisecond}
	if err := adapter.Run(t.Context(), bytes.NewReader(in), &stdout); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(stdout.String()+stderr.String(), "planted") {
		t.Errorf("the password shows: %s%s", &stdout, &stderr)
	}
	var out struct {
		Items []struct{ Address, ID, Error string }
	}
	if err := json.Unmarshal(stdout.Bytes(), &out); err != nil {
		t.Fatal(err)
	}
	for _, item := range out.Items {
		answers[item.Address] = item.ID + item.Error
	}
	return answers, stderr.String()
}

func TestMakes24InOneCall(t *testing.T) {
	d := startDirector(t)
	var vms []object
	want, status := map[string]string{}, map[string]int{"there": 4}
	for i := range 24 {
		name := fmt.Sprint("vm", i)
		vms = append(vms, vm(name, object{"power_on": i > 0}))
		want[name], status[name] = "acme.dc.web app."+name, 4
	}
	status["vm0"] = 8
	got, _ := run(t, d, nil, vms...)
	if diff := cmp.Diff([]any{want, status, 1, 0}, []any{got, d.vms, len(d.recomposes), d.sessions}); diff != "" {
		t.Errorf("answers, VMs, calls and open sessions:\n%s", diff)
	}
}

func TestRequest(t *testing.T) {
	d := startDirector(t)
	run(t, d, nil, vm("a", object{
		"vapp_template_id": nil, "catalog_name": "base", "template_name": "linux", "description": "<&>", "computer_name": "host",
		"cpus": 4, "cpu_cores": 2, "memory": 2048, "storage_profile": "fast", "sizing_policy_id": "urn:s", "guest_properties": object{"k": "v"},
		"customization": []object{{"enabled": true, "change_sid": nil, "auto_generate_password": false, "initscript": "true"}},
		"network": []object{
			{"type": "none", "ip_allocation_mode": "NONE", "connected": false},
			{"type": "org", "name": "lan", "ip_allocation_mode": "MANUAL", "ip": "192.0.2.4", "is_primary": true, "adapter_type": "vmxnet3"},
		},
	}))
	want, err := os.ReadFile("testdata/recompose.xml")
	if err != nil {
		t.Fatal(err)
	}
	want = regexp.MustCompile(`\n *`).ReplaceAll(want, nil)
	if diff := cmp.Diff([]string{strings.ReplaceAll(string(want), "SERVER", d.URL)}, d.recomposes); diff != "" {
		t.Error(diff)
	}
}

func expect(t *testing.T, got, want map[string]string) {
	t.Helper()
	for name, part := range want {
		if !strings.Contains(got[name], part) {
			t.Errorf("%s: got %q, want %q", name, got[name], part)
		}
	}
}

func TestEachVMGetsItsOwnAnswer(t *testing.T) {
	d := startDirector(t)
	got, log := run(t, d, nil, vm("good"), vm("fails"), vm("broken"), vm("stays-off"), vm("there"), vm("a.b"),
		vm("disk", object{"override_template_disk": []object{{}}}), vm("empty", object{"vapp_template_id": nil}),
		vm("elsewhere", object{"vdc": "other"}), vm("foreign", object{"org": "other"}), vm("no template", object{"vapp_template_id": "t2"}))
	expect(t, got, map[string]string{
		"good": "acme.dc.web app.good", "fails": "out of storage", "broken": "pending", "stays-off": "pending",
		"there": "already has a VM", "a.b": "import_separator", "disk": "override_template_disk", "empty": "only from a template",
		"elsewhere": "expected one vApp", "foreign": "cannot make VMs", "no template": "reading the template",
	})
	if !strings.Contains(log, "acme.dc.web app.stays-off") || len(d.vms) != 4 {
		t.Errorf("the VMs are %v, and the log says:\n%s", d.vms, log)
	}
}

func TestLogins(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token.json")
	if err := os.WriteFile(file, []byte(`{"refresh_token":"api-token"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	const made = "acme.dc.web app.a"
	for _, c := range []struct {
		provider object
		want     string
	}{
		{object{"user": "admin", "sysorg": "System", "import_separator": "/"}, "acme/dc/web app/a"},
		{object{"auth_type": "token", "token": "given", "user": "none"}, made},
		{object{"auth_type": "api_token", "api_token": "api-token", "user": "none"}, made},
		{object{"auth_type": "api_token_file", "api_token_file": file, "user": "none"}, made},
		{object{"auth_type": "token", "token": "stale"}, "not logged in"},
		{object{"auth_type": "saml_adfs"}, `"saml_adfs" is not supported`},
		{object{"user": "stranger"}, "logging in to Cloud Director: Cloud Director answered 401"},
		{object{"allow_unverified_ssl": nil}, "certificate"},
		{object{"url": nil}, "VCD_URL"},
		{object{"vdc": nil}, "must be set"},
	} {
		got, _ := run(t, startDirector(t), c.provider, vm("a"))
		expect(t, got, map[string]string{"a": c.want})
	}
}

func TestFaults(t *testing.T) {
	const made = "acme.dc.web app.a"
	for name, c := range map[string]struct {
		path          string
		times, status int
		code, want    string
		asked         int
	}{
		"a refusal":           {"recomposeVApp", 1, 400, "BAD_REQUEST", "answered 400: injected", 1},
		"a busy vApp":         {"recomposeVApp", 2, 400, "BUSY_ENTITY", made, 3},
		"a gateway's timeout": {"recomposeVApp", 1, 504, "", "pending", 1},
		"a dropped line":      {"recomposeVApp", 1, 0, "", "pending", 1},
		"a short outage":      {"/task/", 5, 503, "", made, 1},
		"an expired session":  {"/task/", 1, 401, "", made, 1},
		"a lasting outage":    {"/task/", 1000, 503, "", "pending", 1},
	} {
		t.Run(name, func(t *testing.T) {
			d, asked := startDirector(t), 0
			d.intercept = func(w http.ResponseWriter, r *http.Request) bool {
				if strings.HasSuffix(r.URL.Path, "recomposeVApp") {
					asked++
				}
				if !strings.Contains(r.URL.Path, c.path) || c.times == 0 {
					return false
				}
				if c.times--; c.status == 0 {
					panic(http.ErrAbortHandler)
				}
				fail(w, c.status, c.code, "injected")
				return true
			}
			got, _ := run(t, d, nil, vm("a"))
			expect(t, got, map[string]string{"a": c.want})
			d.mu.Lock()
			defer d.mu.Unlock()
			if asked != c.asked {
				t.Errorf("it asked %d times for the VM, not %d", asked, c.asked)
			}
		})
	}
}

func TestBadInput(t *testing.T) {
	adapter := vcd.Adapter{Getenv: func(string) string { return "" }, Log: io.Discard}
	var out bytes.Buffer
	if err := adapter.Run(t.Context(), strings.NewReader("{"), &out); err == nil {
		t.Error("half a batch was accepted")
	}
	err := adapter.Run(t.Context(), strings.NewReader(`{"type":"vcd_vm","items":[null,{"address":"a"}]}`), &out)
	if err != nil || !strings.Contains(out.String(), "makes only vcd_vapp_vm") {
		t.Errorf("%v: %s", err, &out)
	}
}
