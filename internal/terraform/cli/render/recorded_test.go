package render_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

const shapes = "registry.opentofu.org/hashicorp/shapes"

// TestPrintsWhatOpenTofuPrints renders the plans and states that OpenTofu made of
// the scenarios. Where we differ on purpose, a scenario says how: each file
// tofu.N is a passage that we print as ours.N.
func TestPrintsWhatOpenTofuPrints(t *testing.T) {
	schemas := readSchemas(t)
	scenarios, _ := filepath.Glob("testdata/*.txtar")
	if len(scenarios) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range scenarios {
		t.Run(filepath.Base(path), func(t *testing.T) {
			scenario, recorded := readArchive(t, path), readArchive(t, "testdata/recorded/"+filepath.Base(path))
			want := strings.NewReplacer("OpenTofu", "Flotilla", "the\nlast \"tofu apply\"", "the\nlast apply").Replace(recorded["plan.txt"])
			for name, passage := range scenario {
				if n, ok := strings.CutPrefix(name, "tofu."); ok {
					if !strings.Contains(want, passage) {
						t.Errorf("OpenTofu does not print %s", name)
					}
					want = strings.Replace(want, passage, scenario["ours."+n], 1)
				}
			}
			var out strings.Builder
			check := func(what, want string, err error) {
				if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(out.String(), "\n")); diff != "" || err != nil {
					t.Errorf("%s: %v (-tofu +ours)\n%s", what, err, diff)
				}
				out.Reset()
			}
			check("plan", want, render.Plan(&out, readPlan(t, recorded["plan.json"], scenario["flags"], schemas), render.Options{}))

			state := &tfstate.State{}
			if recorded["state.json"] != "" {
				state = must(tfstate.Parse("state.json", []byte(recorded["state.json"])))
			}
			check("state", recorded["state.txt"], render.State(&out, state, schemas, render.Options{}))
			check("outputs", recorded["outputs.txt"], render.Outputs(&out, state.Outputs, true))
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func readArchive(t *testing.T, path string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, f := range must(txtar.ParseFile(path)).Files {
		files[f.Name] = string(f.Data)
	}
	return files
}

type jsonBlock struct {
	Attributes map[string]struct {
		Type      cty.Type
		Nested    *jsonBlock `json:"nested_type"`
		Sensitive bool
		WriteOnly bool `json:"write_only"`
	}
	Blocks  map[string]jsonBlock `json:"block_types"`
	Block   *jsonBlock
	Nesting string `json:"nesting_mode"`
}

func (j jsonBlock) convert() *schema.Block {
	nesting := map[string]schema.Nesting{"single": schema.NestingSingle, "list": schema.NestingList, "set": schema.NestingSet, "map": schema.NestingMap}
	b := &schema.Block{Attributes: map[string]*schema.Attribute{}, Blocks: map[string]*schema.NestedBlock{}}
	for name, a := range j.Attributes {
		b.Attributes[name] = &schema.Attribute{Type: a.Type, Sensitive: a.Sensitive, WriteOnly: a.WriteOnly}
		if a.Nested != nil {
			b.Attributes[name].Nested = &schema.Object{Attributes: a.Nested.convert().Attributes, Nesting: nesting[a.Nested.Nesting]}
		}
	}
	for name, n := range j.Blocks {
		b.Blocks[name] = &schema.NestedBlock{Block: n.Block.convert(), Nesting: nesting[n.Nesting]}
	}
	return b
}

func readSchemas(t testing.TB) map[string]*schema.Provider {
	var doc struct {
		Providers map[string]struct {
			Resources map[string]jsonBlock `json:"resource_schemas"`
			Data      map[string]jsonBlock `json:"data_source_schemas"`
		} `json:"provider_schemas"`
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/recorded/schemas.json")), &doc); err != nil {
		t.Fatal(err)
	}
	one := func(types map[string]jsonBlock) map[string]*schema.Resource {
		return map[string]*schema.Resource{"shapes_thing": {Block: types["shapes_thing"].Block.convert()}}
	}
	return map[string]*schema.Provider{shapes: {Resources: one(doc.Providers[shapes].Resources), DataSources: one(doc.Providers[shapes].Data)}}
}

type jsonValues struct {
	Actions         []string
	Before, After   any
	Unknown         any     `json:"after_unknown"`
	BeforeSensitive any     `json:"before_sensitive"`
	AfterSensitive  any     `json:"after_sensitive"`
	Replace         [][]any `json:"replace_paths"`
	Importing       struct{ ID string }
}

type jsonChange struct {
	Address  addrs.Instance
	Previous addrs.Instance `json:"previous_address"`
	Reason   plan.Reason    `json:"action_reason"`
	Change   jsonValues
}

func (j jsonValues) action() plan.Action {
	return map[string]plan.Action{
		"create": plan.Create, "read": plan.Read, "update": plan.Update, "delete": plan.Delete, "forget": plan.Forget,
		"delete,create": plan.DeleteThenCreate, "create,delete": plan.CreateThenDelete,
	}[strings.Join(j.Actions, ",")]
}

func (j jsonValues) values(ty cty.Type) (before, after schema.Value) {
	return must(schema.Encode(jsonValue(j.Before, nil, j.BeforeSensitive, ty), ty)),
		must(schema.Encode(jsonValue(j.After, j.Unknown, j.AfterSensitive, ty), ty))
}

func readPlan(t *testing.T, text, flags string, schemas map[string]*schema.Provider) *plan.Plan {
	var doc struct {
		Errored  bool
		Changes  []jsonChange          `json:"resource_changes"`
		Drift    []jsonChange          `json:"resource_drift"`
		Outputs  map[string]jsonValues `json:"output_changes"`
		Relevant []struct {
			Resource  addrs.Instance
			Attribute []any
		} `json:"relevant_attributes"`
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&doc); err != nil {
		t.Fatal(err)
	}
	modes := map[string]plan.Mode{"-destroy": plan.Destroy, "-refresh-only": plan.RefreshOnly}
	p := &plan.Plan{Mode: modes[strings.TrimSpace(flags)], Errored: doc.Errored, Schemas: schemas}
	changes := func(list []jsonChange) (out []*plan.Change) {
		for _, j := range list {
			c := &plan.Change{Address: j.Address, Previous: j.Previous, Provider: shapes, Action: j.Change.action(), Reason: j.Reason, ImportID: j.Change.Importing.ID}
			c.Before, c.After = j.Change.values(p.Schema(c).Block.ImpliedType())
			for _, path := range j.Change.Replace {
				c.ReplacePaths = append(c.ReplacePaths, jsonPath(path))
			}
			out = append(out, c)
		}
		return out
	}
	p.Changes, p.Drift = changes(doc.Changes), changes(doc.Drift)
	for _, r := range doc.Relevant {
		p.Relevant = append(p.Relevant, plan.Attribute{Address: r.Resource, Path: jsonPath(r.Attribute)})
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Outputs)) {
		j := doc.Outputs[name]
		o := plan.Output{Name: name, Action: j.action(), Sensitive: j.BeforeSensitive == true || j.AfterSensitive == true}
		o.Before, o.After = j.values(cty.DynamicPseudoType)
		p.Outputs = append(p.Outputs, o)
	}
	return p
}

func jsonPath(steps []any) (path schema.Path) {
	for _, step := range steps {
		if name, ok := step.(string); ok {
			path = append(path, schema.Step{Name: name})
		} else {
			path = append(path, schema.Step{Kind: schema.StepIndex, Index: must(step.(json.Number).Int64())})
		}
	}
	return path
}

// jsonValue puts a value together from the three trees that a JSON plan has for it.
func jsonValue(value, unknown, sensitive any, ty cty.Type) cty.Value {
	if sensitive == true {
		return jsonValue(value, unknown, nil, ty).Mark(schema.Sensitive)
	}
	if unknown == true {
		return cty.UnknownVal(ty)
	}
	inner := func(value, key any) cty.Value {
		innerType := cty.DynamicPseudoType
		if ty.IsObjectType() {
			innerType = ty.AttributeType(key.(string))
		} else if ty.IsCollectionType() {
			innerType = ty.ElementType()
		}
		return jsonValue(value, jsonPart(unknown, key), jsonPart(sensitive, key), innerType)
	}
	var out cty.Value
	switch value := value.(type) {
	case nil:
		return cty.NullVal(ty)
	case []any:
		var elements []cty.Value
		for i, element := range value {
			elements = append(elements, inner(element, i))
		}
		out = cty.TupleVal(elements)
	case map[string]any:
		members := map[string]cty.Value{}
		unknowns, _ := unknown.(map[string]any)
		for _, keys := range []map[string]any{value, unknowns} {
			for key := range keys {
				members[key] = inner(value[key], key)
			}
		}
		out = cty.ObjectVal(members)
	default:
		text := must(json.Marshal(value))
		out = must(ctyjson.Unmarshal(text, must(ctyjson.ImpliedType(text))))
	}
	if ty.IsCollectionType() {
		return must(convert.Convert(out, ty))
	}
	return out
}

func jsonPart(tree, key any) any {
	switch tree := tree.(type) {
	case []any:
		return tree[key.(int)]
	case map[string]any:
		return tree[key.(string)]
	}
	return nil
}
