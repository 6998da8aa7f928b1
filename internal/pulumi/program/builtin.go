package program

import (
	"cmp"
	"errors"
	"fmt"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// The types and functions of the package "pulumi", which has no plugin.
const (
	stackReference = "pulumi:pulumi:StackReference"
	stash          = "pulumi:index:Stash"
	getResource    = "pulumi:pulumi:getResource"
	readOutputs    = "pulumi:pulumi:readStackOutputs"
)

// builtins stands in for the plugin of the package "pulumi".
type builtins struct {
	work  *work
	stack *inventory
}

// run does a job as a worker would.
func (b *builtins) run(job *task.Job) (result engine.Result) {
	var err error
	switch {
	case job.Plan != nil:
		var plan *task.Plan
		plan, err = b.plan(job.Plan)
		result.Data = task.Encode(plan)
	case job.Probe != nil:
		result.Data = task.Encode(task.Plan{Op: task.OpUpdate})
	case job.Apply != nil:
		r := *job.Apply.New
		r.ID = cmp.Or(r.ID, b.work.newID(r.URN))
		r.Outputs, err = b.outputs(&r, job.Apply.Old)
		result.Writes = append(job.Apply.Also, r.Put())
	case job.Delete != nil:
		result.Writes = []engine.Write{job.Delete.Then}
	case job.Read != nil:
		known := job.Read.Known
		reading := task.Reading{ID: known.ID, Inputs: value.With(known.Inputs, nil)}
		reading.Outputs, err = b.outputs(known, known)
		result.Data = task.Encode(reading)
	case job.Invoke != nil:
		var outputs value.Map
		outputs, err = b.invoke(job.Invoke)
		if err == nil {
			result.Data, err = proto.Marshal(&pulumirpc.ResourceInvokeResponse{Return: value.ToStruct(outputs)})
		}
	}
	if err != nil {
		return engine.Result{Status: engine.Failed, Diags: diag.FromError(err)}
	}
	return result
}

func (b *builtins) plan(job *task.PlanJob) (plan *task.Plan, err error) {
	plan = planComponent(job)
	if job.New.IsProvider() || plan.Op == task.OpSame || !b.work.preview {
		return plan, nil
	}
	old := job.Old
	if plan.Op != task.OpUpdate {
		old = nil
	}
	plan.Outputs, err = b.outputs(job.New, old)
	return plan, err
}

func (b *builtins) outputs(r, old *record.Resource) (value.Map, error) {
	switch r.Type() {
	case stackReference:
		return b.stackOutputs(r.Inputs)
	case stash:
		kept := r.Inputs["input"]
		if old != nil {
			kept = old.Outputs["output"]
		}
		return value.Map{"input": r.Inputs["input"], "output": kept}, nil
	}
	return nil, fmt.Errorf("the built-in type %s is not supported", r.Type())
}

func (b *builtins) invoke(job *task.InvokeJob) (value.Map, error) {
	switch job.Token {
	case readOutputs:
		return b.stackOutputs(job.Args)
	case getResource:
		u := value.Text(job.Args, "urn")
		n := b.stack.nodes[u]
		if n == nil {
			return nil, fmt.Errorf("no resource %s has been registered", u)
		}
		return value.Map{"urn": u, "id": n.res.ID, "provider": n.res.Provider, "state": value.With(n.res.Outputs, nil)}, nil
	}
	return nil, fmt.Errorf("the built-in function %s is not supported", job.Token)
}

// stackOutputs reads the stack that is named as [organization/[project/]]stack.
func (b *builtins) stackOutputs(inputs value.Map) (value.Map, error) {
	name := value.Text(inputs, "name")
	if name == value.Unknown {
		return nil, nil
	}
	// The other stack may change at any time.
	type found struct {
		Outputs value.Map `msgpack:"outputs"`
		Error   string    `msgpack:"error,omitempty"`
	}
	other := recorded(b.work, "stack/"+name, func() found {
		outputs, err := b.referencedOutputs(name)
		if err != nil {
			return found{Error: err.Error()}
		}
		return found{Outputs: outputs}
	})
	if other.Error != "" {
		return nil, errors.New(other.Error)
	}
	outputs := value.With(other.Outputs, nil)
	secret := []any{}
	for _, k := range value.Keys(outputs) {
		if value.HasSecret(outputs[k]) {
			secret = append(secret, k)
		}
	}
	return value.Map{"name": name, "outputs": outputs, "secretOutputNames": secret}, nil
}
