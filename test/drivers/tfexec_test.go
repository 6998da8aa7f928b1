//go:build realtools

package drivers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/registrytest"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// answer is how one call ended, and the part of its result that both tools must share.
type answer struct {
	call   string
	result any
	err    error
}

// caller makes terraform-exec's calls on one binary.
type caller struct {
	*tfexec.Terraform
	t       *testing.T
	project *harness.Project
	ctx     context.Context
	answers []answer
}

func (c *caller) did(call string, err error) { c.got(call, nil, err) }

func (c *caller) got(call string, result any, err error) {
	c.answers = append(c.answers, answer{call, result, err})
}

// streamed keeps the summaries of a call that writes lines of JSON.
func (c *caller) streamed(call string, run func(*bytes.Buffer) error) {
	var stream bytes.Buffer
	err := run(&stream)
	c.SetStdout(nil)
	var summaries []string
	for line := range strings.Lines(stream.String()) {
		var m struct {
			Type    string
			Message string `json:"@message"`
		}
		if json.Unmarshal([]byte(line), &m) != nil {
			summaries = append(summaries, "not JSON: "+line)
		} else if strings.HasSuffix(m.Type, "_summary") {
			summaries = append(summaries, m.Message)
		}
	}
	c.got(call, summaries, err)
}

// has keeps the resources of a state file, each with its taint.
func (c *caller) has(file string) {
	state, err := c.ShowStateFile(c.ctx, file)
	c.got("ShowStateFile "+file, resources(state), err)
}

func resources(state *tfjson.State) (list []string) {
	if state == nil || state.Values == nil {
		return nil
	}
	for _, r := range state.Values.RootModule.Resources {
		list = append(list, fmt.Sprint(r.Address, " ", r.AttributeValues["value"], " ", r.Tainted))
	}
	return slices.Sorted(slices.Values(list))
}

const driven = `
variable "value" { default = "one" }
resource "sim_thing" "a" {
  name  = "a"
  value = var.value
}
resource "sim_thing" "b" {
  name   = "b"
  parent = sim_thing.a.id
}
module "m" { source = "./m" }
output "id" { value = sim_thing.b.id }
-- m/main.tf --
output   "x"{value="${1+1}"}
-- other/main.tf --
resource "sim_thing" "elsewhere" { name = "a" }
-- two.tfvars --
value = "two"
`

// The groups of calls. Each has a folder of its own, which has been initialised.
var groups = map[string]func(*caller){
	"describe": describeCalls, "runs": runCalls, "state": stateCalls, "workspaces": workspaceCalls, "providers": providerCalls,
	"reattach": reattachedCalls,
}

func TestEveryCallOfTerraformExecThatOpenTofuPasses(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t)
	registry.AddProvider("acme/widget", "1.0.0")
	for name, calls := range groups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			theirs := newCaller(t, harness.Tofu(t), registry)
			ours := newCaller(t, harness.Binary(t, harness.Flotilla), registry)
			var both sync.WaitGroup
			for _, c := range []*caller{theirs, ours} {
				both.Go(func() {
					c.did("Init", c.Init(c.ctx))
					calls(c)
				})
			}
			both.Wait()
			compare(t, theirs.answers, ours.answers)
		})
	}
}

// failing holds the calls that OpenTofu 1.11 does not pass. Any other failure of its own is a fault of this test.
var failing = []string{"QueryJSON", "WorkspaceListJSON", "ForceUnlock", "Import -allow-missing-config", "StateRm -state-out"}

func compare(t *testing.T, theirs, ours []answer) {
	passed := 0
	for i, want := range theirs {
		switch got := ours[i]; {
		case (want.err != nil) != slices.Contains(failing, want.call):
			t.Errorf("%s under OpenTofu gave the error %v", want.call, want.err)
		case want.err != nil:
		case got.err != nil:
			t.Errorf("%s: %v", got.call, got.err)
		case !cmp.Equal(want.result, got.result):
			t.Errorf("%s: -tofu +flotilla:\n%s", got.call, cmp.Diff(want.result, got.result))
		default:
			passed++
		}
	}
	t.Logf("both tools passed %d of %d calls", passed, len(theirs))
}

func newCaller(t *testing.T, binary string, registry *registrytest.Server) *caller {
	p := harness.NewProject(t, driven, simcloud.Start(t).Env(), "SSL_CERT_FILE="+registry.CertFile())
	settings, err := os.ReadFile(harness.CLIConfig(t))
	check(t, err)
	p.Write("cli.tfrc", string(settings)+"\n"+registry.HostBlock("registry.opentofu.org"))
	env := map[string]string{}
	for _, entry := range append(p.Env, "TF_CLI_CONFIG_FILE="+p.Path("cli.tfrc")) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	tf, err := tfexec.NewTerraform(p.Dir, binary)
	check(t, err)
	check(t, tf.SetEnv(env))
	return &caller{Terraform: tf, t: t, project: p, ctx: t.Context()}
}

func describeCalls(c *caller) {
	ctx := c.ctx
	_, providers, err := c.Version(ctx, true)
	c.got("Version", fmt.Sprint(providers), err)
	c.streamed("InitJSON", func(w *bytes.Buffer) error {
		return c.InitJSON(ctx, w, tfexec.Upgrade(true), tfexec.Reconfigure(true))
	})
	c.did("Get", c.Get(ctx, tfexec.Update(true)))
	valid, err := c.Validate(ctx)
	c.got("Validate", valid, err)
	schemas, err := c.ProvidersSchema(ctx)
	if err == nil {
		// OpenTofu 1.11 has no identities.
		for _, provider := range schemas.Schemas {
			provider.ResourceIdentitySchemas = nil
		}
	}
	c.got("ProvidersSchema", asJSON(schemas), err)
	functions, err := c.MetadataFunctions(ctx)
	c.got("MetadataFunctions", err == nil && functions.Signatures["cidrsubnet"].ReturnType.IsPrimitiveType(), err)

	text, err := c.FormatString(ctx, "a=\"${b}\"\n")
	c.got("FormatString", text, err)
	formatted, files, err := c.FormatCheck(ctx, tfexec.Recursive(true))
	c.got("FormatCheck", fmt.Sprint(formatted, files), err)
	err = c.FormatWrite(ctx, tfexec.Dir("m"))
	c.got("FormatWrite", c.project.Read("m/main.tf"), err)

	c.project.Write("suite/plan.tftest.hcl", "run \"plans\" { command = plan }")
	c.streamed("Test", func(w *bytes.Buffer) error { return c.Test(ctx, w, tfexec.TestsDirectory("suite")) })

	_, err = c.QueryJSON(ctx)
	c.did("QueryJSON", err)
	c.did("ForceUnlock", c.ForceUnlock(ctx, "none"))
}

func asJSON(value any) (plain any) {
	text, _ := json.Marshal(value)
	_ = json.Unmarshal(text, &plain) // it has just been written
	return plain
}

var drawnResource = regexp.MustCompile(`label = "(sim_thing[^"]*)"`)

func (c *caller) draws(call string, options ...tfexec.GraphOption) {
	dot, err := c.Graph(c.ctx, options...)
	drawn := map[string]bool{}
	for _, match := range drawnResource.FindAllStringSubmatch(dot, -1) {
		drawn[match[1]] = true
	}
	c.got(call, slices.Sorted(maps.Keys(drawn)), err)
}

func runCalls(c *caller) {
	ctx := c.ctx
	c.draws("Graph", tfexec.DrawCycles(true))
	changes, err := c.Plan(ctx, tfexec.Out("saved"), tfexec.Target("sim_thing.a"))
	c.got("Plan", changes, err)
	saved, err := c.ShowPlanFile(ctx, "saved")
	if err == nil {
		c.got("ShowPlanFile", saved.ResourceChanges, nil)
	} else {
		c.did("ShowPlanFile", err)
	}
	text, err := c.ShowPlanFileRaw(ctx, "saved")
	c.got("ShowPlanFileRaw", summaryLine.FindString(text), err)
	c.draws("Graph -plan", tfexec.GraphPlan("saved"))
	c.did("Apply saved", c.Apply(ctx, tfexec.DirOrPlan("saved")))
	c.streamed("ApplyJSON", func(w *bytes.Buffer) error { return c.ApplyJSON(ctx, w, tfexec.VarFile("two.tfvars")) })
	c.draws("Graph -type", tfexec.GraphType("plan-destroy"))
	outputs, err := c.Output(ctx)
	c.got("Output", asJSON(outputs), err)
	state, err := c.Show(ctx)
	c.got("Show", resources(state), err)
	c.streamed("PlanJSON", func(w *bytes.Buffer) error {
		_, err := c.PlanJSON(ctx, w, tfexec.Var("value=three"), tfexec.Replace("sim_thing.b"))
		return err
	})
	c.did("Refresh", c.Refresh(ctx, tfexec.Backup("before-refresh")))
	c.streamed("RefreshJSON", func(w *bytes.Buffer) error { return c.RefreshJSON(ctx, w) })
	c.did("Destroy", c.Destroy(ctx, tfexec.Target("sim_thing.b")))
	c.streamed("DestroyJSON", func(w *bytes.Buffer) error { return c.DestroyJSON(ctx, w) })
}

func stateCalls(c *caller) {
	ctx := c.ctx
	c.did("Apply", c.Apply(ctx))
	c.did("Apply -state-out", c.Apply(ctx, tfexec.StateOut("out"), tfexec.Var("value=out")))
	c.has("out")
	c.did("Taint", c.Taint(ctx, "sim_thing.b"))
	c.has("terraform.tfstate")
	c.did("Untaint", c.Untaint(ctx, "sim_thing.b"))
	pulled, err := c.StatePull(ctx)
	c.did("StatePull", err)
	c.project.Write("pulled", pulled)
	c.did("StateMv", c.StateMv(ctx, "sim_thing.b", "sim_thing.c"))
	c.did("StateMv -state-out", c.StateMv(ctx, "sim_thing.c", "sim_thing.d", tfexec.StateOut("out"), tfexec.BackupOut("out.before")))
	c.has("out")
	c.has("out.before")
	c.did("StateRm -state-out", c.StateRm(ctx, "sim_thing.a", tfexec.StateOut("out")))
	c.did("StateRm", c.StateRm(ctx, "sim_thing.a"))
	c.did("Import", c.Import(ctx, "sim_thing.b", "b-1", tfexec.Config(c.project.Dir)))
	c.did("Import -config", c.Import(ctx, "sim_thing.elsewhere", "a-1", tfexec.Config("other")))
	c.did("Import -allow-missing-config", c.Import(ctx, "sim_thing.none", "a-1", tfexec.AllowMissingConfig(true)))
	c.has("terraform.tfstate")
	c.did("StatePush", c.StatePush(ctx, "pulled", tfexec.Force(true)))
	c.has("terraform.tfstate")
}

// reattachedCalls use a provider that is running already, and is installed nowhere.
func reattachedCalls(c *caller) {
	p := c.project
	env := append(p.Env, "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2", "PLUGIN_PROTOCOL_VERSIONS=6")
	provider := harness.Start(c.t, p.Dir, env, harness.Binary(c.t, harness.SimProvider))
	defer func() {
		provider.Terminate()
		provider.Wait()
	}()
	provider.WaitFor("|grpc")
	handshake := strings.Split(provider.Output(), "|")
	running := tfexec.Reattach(tfexec.ReattachInfo{"example.com/acme/sim": {
		Protocol: "grpc", ProtocolVersion: 6, Pid: provider.PID(), Test: true,
		Addr: tfexec.ReattachConfigAddr{Network: handshake[2], String: handshake[3]},
	}})
	p.Write("source.tf", "terraform {\n required_providers {\n sim = { source = \"example.com/acme/sim\" }\n }\n}")
	c.did("Init reattached", c.Init(c.ctx, running))
	c.did("Apply reattached", c.Apply(c.ctx, running))
	state, err := c.Show(c.ctx, running)
	c.got("Show reattached", resources(state), err)
}

func workspaceCalls(c *caller) {
	ctx := c.ctx
	c.did("WorkspaceNew", c.WorkspaceNew(ctx, "blue"))
	name, err := c.WorkspaceShow(ctx)
	c.got("WorkspaceShow", name, err)
	names, selected, err := c.WorkspaceList(ctx)
	c.got("WorkspaceList", fmt.Sprint(names, selected), err)
	_, err = c.WorkspaceListJSON(ctx)
	c.did("WorkspaceListJSON", err)
	c.did("WorkspaceSelect", c.WorkspaceSelect(ctx, "default"))
	c.did("WorkspaceDelete", c.WorkspaceDelete(ctx, "blue", tfexec.Force(true)))
}

func providerCalls(c *caller) {
	ctx := c.ctx
	c.project.Write("main.tf", "terraform {\n required_providers {\n widget = { source = \"acme/widget\" }\n }\n}")
	c.project.Write(".terraform.lock.hcl", "")
	err := c.ProvidersMirror(ctx, "mirror")
	c.got("ProvidersMirror", c.files("mirror/registry.opentofu.org/acme/widget"), err)
	err = c.ProvidersLock(ctx, tfexec.FSMirror("mirror"), tfexec.Provider("acme/widget"))
	c.got("ProvidersLock -fs-mirror", c.lockedHashes(), err)
	err = c.ProvidersLock(ctx)
	c.got("ProvidersLock", c.lockedHashes(), err)
}

func (c *caller) files(dir string) map[string]string {
	files := map[string]string{}
	entries, _ := os.ReadDir(c.project.Path(dir))
	for _, entry := range entries {
		files[entry.Name()] = c.project.Read(dir + "/" + entry.Name())
	}
	return files
}

func (c *caller) lockedHashes() []string {
	text, _ := os.ReadFile(c.project.Path(".terraform.lock.hcl"))
	return regexp.MustCompile(`"(h1|zh):[^"]+"`).FindAllString(string(text), -1)
}
