package program

import (
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// draw answers job.Graph: with the steps of a saved plan or of a destroy, or else with the configuration.
func (r *run) draw() {
	steps, err := r.steps()
	switch {
	case err != nil:
		r.fail(diag.FromError(err))
	case r.input.SavedPlan != nil || r.input.Mode == plan.Destroy:
		r.send(job.Message{Graph: graph.StepsDOT(steps)})
	default:
		r.send(job.Message{Graph: r.graph.DOT()})
	}
}

func (r *run) steps() (steps []graph.Step, err error) {
	objects := r.stack.objects
	if r.input.SavedPlan != nil {
		p, err := plan.Decode(r.input.SavedPlan)
		if err != nil {
			return nil, err
		}
		if r.input.Mode != plan.Destroy {
			return r.plannedSteps(p), nil
		}
		prior, err := readStack(p.Prior, r.root)
		if err != nil {
			return nil, err
		}
		objects = prior.objects
	}
	for _, o := range objects {
		if o.Address.Resource.Mode == addrs.Managed {
			steps = append(steps, destroyStep(o))
		}
	}
	return steps, nil
}

func destroyStep(o *tfstate.Object) graph.Step {
	return graph.Step{Address: o.Address, Destroys: true, Provider: o.Provider, Dependencies: o.Dependencies}
}

// plannedSteps takes what is deleted from the plan's own state, so that a stale plan can be drawn too.
func (r *run) plannedSteps(p *plan.Plan) (steps []graph.Step) {
	for _, c := range p.Changes {
		old, err := tfstate.DecodeObject(p.Prior[tfstate.ObjectKey(c.Address, c.Deposed)])
		if err == nil && c.Action.Deletes() {
			step := destroyStep(old)
			step.AfterTwin = c.Action == plan.CreateThenDelete
			steps = append(steps, step)
		}
		n := r.graph.Declared(c.Address.Config())
		if n != nil && c.Action != plan.NoOp && c.Action != plan.Delete && c.Action != plan.Forget {
			steps = append(steps, graph.Step{
				Address: c.Address, AfterTwin: c.Action == plan.DeleteThenCreate,
				Provider: n.Resource.Provider.String(), Dependencies: n.Resource.Dependencies,
			})
		}
	}
	return steps
}
