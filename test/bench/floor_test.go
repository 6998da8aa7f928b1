//go:build realtools && unix

package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// floors are the provider's calls for one resource. An apply that is to do what
// its plan showed must plan twice, so it has two floors.
var floors = []struct {
	step, name string
	calls      []string
}{
	{"apply", "floor", []string{"validate", "plan", "apply"}},
	{"apply", "floor, planning twice", []string{"validate", "plan", "plan", "apply"}},
	{"plan", "floor", []string{"upgrade", "read", "validate", "replan"}},
}

func measureFloor(b testing.TB, t *table, n int) {
	self, err := os.Executable()
	providers, _ := filepath.Glob(harness.Tool(b, "mirror/registry.opentofu.org/hashicorp/null") + "/*/*/*")
	if err != nil || len(providers) == 0 {
		b.Fatalf("%v; the null providers are %v", err, providers)
	}
	p := harness.NewProject(b, "")
	for _, f := range floors {
		t.add(f.step, f.name, mustMeasure(b, p, append([]string{self, "floor", providers[0], strconv.Itoa(n)}, f.calls...)...))
	}
}

// floor is a bare client. Its arguments are a null provider, a number of
// resources, and the calls to make for each.
func floor(args []string) error {
	ctx := context.Background()
	provider, err := plugin.Start(ctx, plugin.Command{Path: args[0], Env: os.Environ(), Type: "null"})
	if err != nil {
		return err
	}
	defer provider.Close()
	if _, err := provider.Catalog(ctx); err != nil {
		return err
	}
	if err := failure(provider.Configure(ctx, &pb.ConfigureProvider_Request{Config: encode(cty.EmptyObjectVal)})); err != nil {
		return err
	}
	n, err := strconv.ParseInt(args[1], 10, 64)
	if err != nil {
		return err
	}
	calls := floorCalls(ctx, provider)
	var started atomic.Int64
	var workers sync.WaitGroup
	errs := make([]error, parallelism)
	for w := range errs {
		workers.Go(func() {
			for errs[w] == nil && started.Add(1) <= n {
				for _, call := range args[2:] {
					errs[w] = errors.Join(errs[w], calls[call]())
				}
			}
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

func floorCalls(ctx context.Context, p plugin.Provider) map[string]func() error {
	const typ = "null_resource"
	value := func(id cty.Value) cty.Value {
		return cty.ObjectVal(map[string]cty.Value{"id": id, "triggers": cty.MapVal(map[string]cty.Value{"ref": cty.StringVal("1234567890123456789")})})
	}
	config, planned, made := encode(value(cty.NullVal(cty.String))), encode(value(cty.UnknownVal(cty.String))), encode(value(cty.StringVal("1")))
	none := encode(cty.NullVal(cty.EmptyObject))
	plan := func(prior, proposed *pb.DynamicValue) func() error {
		return func() error {
			return failure(p.Plan(ctx, &pb.PlanResourceChange_Request{TypeName: typ, Config: config, PriorState: prior, ProposedNewState: proposed}))
		}
	}
	return map[string]func() error{
		"plan":   plan(none, config),
		"replan": plan(made, made),
		"validate": func() error {
			return failure(p.ValidateResource(ctx, &pb.ValidateResourceConfig_Request{TypeName: typ, Config: config}))
		},
		"upgrade": func() error {
			stored := &pb.RawState{Json: []byte(`{"id":"1","triggers":{"ref":"1234567890123456789"}}`)}
			return failure(p.Upgrade(ctx, &pb.UpgradeResourceState_Request{TypeName: typ, RawState: stored}))
		},
		"read": func() error { return failure(p.Read(ctx, &pb.ReadResource_Request{TypeName: typ, CurrentState: made})) },
		"apply": func() error {
			answer, err := p.Apply(ctx, &pb.ApplyResourceChange_Request{TypeName: typ, Config: config, PriorState: none, PlannedState: planned})
			if err == nil && len(answer.GetNewState().GetMsgpack()) <= len(made.Msgpack) {
				err = errors.New("the provider made no id")
			}
			return failure(answer, err)
		},
	}
}

func encode(v cty.Value) *pb.DynamicValue {
	data, _ := msgpack.Marshal(v, v.Type()) // A value fits its own type.
	return &pb.DynamicValue{Msgpack: data}
}

func failure[A interface{ GetDiagnostics() []*pb.Diagnostic }](answer A, err error) error {
	if err == nil && len(answer.GetDiagnostics()) > 0 {
		return fmt.Errorf("the provider said: %v", answer.GetDiagnostics())
	}
	return err
}
