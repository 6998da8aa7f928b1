package program

import (
	"cmp"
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

// builtin does a job as a worker would.
func (d *deployment) builtin(job *task.Job) (result engine.Result) {
	var err error
	switch {
	case job.Plan != nil:
		var plan *task.Plan
		plan, err = d.planBuiltin(job.Plan)
		result.Data = task.Encode(plan)
	case job.Probe != nil:
		result.Data = task.Encode(task.Plan{Op: task.OpUpdate})
	case job.Apply != nil:
		r := *job.Apply.New
		r.ID = cmp.Or(r.ID, d.newID(r.URN))
		r.Outputs, err = d.builtinOutputs(&r, job.Apply.Old)
		result.Writes = append(job.Apply.Also, r.Put())
	case job.Delete != nil:
		result.Writes = []engine.Write{job.Delete.Then}
	case job.Read != nil:
		known := job.Read.Known
		reading := task.Reading{ID: known.ID, Inputs: value.With(known.Inputs, nil)}
		reading.Outputs, err = d.builtinOutputs(known, known)
		result.Data = task.Encode(reading)
	case job.Invoke != nil:
		var outputs value.Map
		if outputs, err = d.invokeBuiltin(job.Invoke); err == nil {
			result.Data, err = proto.Marshal(&pulumirpc.ResourceInvokeResponse{Return: value.ToStruct(outputs)})
		}
	}
	if err != nil {
		return engine.Result{Status: engine.Failed, Diags: diag.FromError(err)}
	}
	return result
}

func (d *deployment) planBuiltin(job *task.PlanJob) (plan *task.Plan, err error) {
	plan = planComponent(job)
	if job.New.IsProvider() || plan.Op == task.OpSame || !d.preview {
		return plan, nil
	}
	old := job.Old
	if plan.Op != task.OpUpdate {
		old = nil
	}
	plan.Outputs, err = d.builtinOutputs(job.New, old)
	return plan, err
}

func (d *deployment) builtinOutputs(r, old *record.Resource) (value.Map, error) {
	switch r.Type() {
	case stackReference:
		return d.stackOutputs(r.Inputs)
	case stash:
		kept := r.Inputs["input"]
		if old != nil {
			kept = old.Outputs["output"]
		}
		return value.Map{"input": r.Inputs["input"], "output": kept}, nil
	}
	return nil, fmt.Errorf("the built-in type %s is not supported", r.Type())
}

func (d *deployment) invokeBuiltin(job *task.InvokeJob) (value.Map, error) {
	switch job.Token {
	case readOutputs:
		return d.stackOutputs(job.Args)
	case getResource:
		u := value.Text(job.Args, "urn")
		n := d.nodes[u]
		if n == nil {
			return nil, fmt.Errorf("no resource %s has been registered", u)
		}
		return value.Map{"urn": u, "id": n.res.ID, "provider": n.res.Provider, "state": value.With(n.res.Outputs, nil)}, nil
	}
	return nil, fmt.Errorf("the built-in function %s is not supported", job.Token)
}

// stackOutputs reads the stack that is named as [organization/[project/]]stack.
func (d *deployment) stackOutputs(inputs value.Map) (value.Map, error) {
	name := value.Text(inputs, "name")
	if name == value.Unknown {
		return nil, nil
	}
	stack, err := d.referencedStack(name)
	if err != nil {
		return nil, err
	}
	outputs, secret := value.With(cmp.Or(stack.Root, &record.Resource{}).Outputs, nil), []any{}
	for _, k := range value.Keys(outputs) {
		if value.HasSecret(outputs[k]) {
			secret = append(secret, k)
		}
	}
	return value.Map{"name": name, "outputs": outputs, "secretOutputNames": secret}, nil
}

// referencedStack takes what a name leaves out from that of the run's own stack.
func (d *deployment) referencedStack(text string) (*record.Stack, error) {
	name, err := record.ParseName(text, record.Name{Organization: d.project.Organization, Project: d.project.Name})
	if err != nil {
		return nil, err
	}
	place, err := name.Locate(func(stored string) (engine.Snapshot, error) {
		records, err := d.host.ReadStack(stored)
		if records == nil {
			return engine.Snapshot{}, err
		}
		return engine.Snapshot{Revision: 1, Records: records}, err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the stack %s: %w", name.Long(), err)
	case place.Exists():
		return record.Load(place.Records)
	case place.Unclaimed:
		return nil, fmt.Errorf("there is no stack %s here. %s", name.Long(), name.ClaimAdvice())
	}
	return nil, fmt.Errorf("there is no stack %s here; the stacks of other folders can be referred to only on a fleet, "+
		"and one that Pulumi manages only after `flotilla stack import`", name.Long())
}
