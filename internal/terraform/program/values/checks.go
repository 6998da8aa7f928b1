package values

import (
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/eval"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
)

// The summaries of the diagnostics of conditions that are false. A test knows them by these.
const (
	CheckFailed         = "Check block assertion failed"
	VariableFailed      = "Invalid value for variable"
	OutputFailed        = "Module output value precondition failed"
	PreconditionFailed  = "Resource precondition failed"
	PostconditionFailed = "Resource postcondition failed"
)

// checked is the results of one node's conditions.
type checked struct {
	objects   []*verdict
	byAddress map[string]*verdict
}

type verdict struct {
	address  string
	passed   int
	errored  bool
	failures []string
}

func (v *Values) checked(n *graph.Node) *checked {
	state := &v.nodes[n.ID]
	if state.checked == nil {
		state.checked = &checked{byAddress: map[string]*verdict{}}
	}
	return state.checked
}

func (c *checked) object(address string) *verdict {
	if c.byAddress[address] == nil {
		c.byAddress[address] = &verdict{address: address}
		c.objects = append(c.objects, c.byAddress[address])
	}
	return c.byAddress[address]
}

// Expect names the objects whose conditions a plan has met. Each has an unknown
// result until it is met again.
func (v *Values) Expect(planned []plan.Check) {
	byAddress := map[string]plan.Check{}
	for _, c := range planned {
		byAddress[c.Address] = c
	}
	for _, n := range v.Graph.Nodes {
		if !n.Checked() {
			continue
		}
		if c, ok := byAddress[n.String()]; ok && (c.Status != plan.Unknown || len(c.Objects) > 0) {
			results := v.checked(n)
			for _, o := range c.Objects {
				results.object(o.Address)
			}
		}
	}
}

// FailCheck makes a check block fail in a module instance, because of errors in its data source.
func (v *Values) FailCheck(n *graph.Node, m addrs.ModuleInstance, diags diag.List) {
	result := v.checked(n).object(n.In(m))
	for _, d := range diags {
		if !d.Warning {
			result.failures = append(result.failures, diag.Diagnostic{Summary: d.Summary, Detail: d.Detail}.String())
		}
	}
}

// judgeAll evaluates a node's rules in each instance of its module.
func (v *Values) judgeAll(n *graph.Node, summary string) (diags diag.List) {
	if len(n.Rules) == 0 {
		return nil
	}
	v.checked(n)
	for _, in := range v.Instances(n.Module) {
		address := n.In(in.Addr)
		more := v.judge(n, address, in.Scope(), n.Rules, summary)
		if in.parent != nil {
			more = more.About(address)
		}
		diags = append(diags, more...)
	}
	return diags
}

func (v *Values) judge(n *graph.Node, address string, scope eval.Scope, rules []eval.Rule, summary string) (diags diag.List) {
	result := v.checked(n).object(address)
	for _, rule := range rules {
		status, message, more := scope.Check(rule, summary)
		switch status {
		case plan.Pass:
			result.passed++
		case plan.Error:
			result.errored = true
		case plan.Fail:
			result.failures = append(result.failures, message)
			last := len(more) - 1
			more[last].Warning = n.InCheck() || v.Lenient && n.Kind != graph.Variable
			if v.Phase == Validate && n.Kind != graph.Variable && n.Kind != graph.Output {
				more = more[:last]
			}
		}
		diags = append(diags, more...)
	}
	return diags
}

// Checks gives the results of all blocks that have conditions, in order of address.
func (v *Values) Checks() (checks []plan.Check) {
	kinds := map[graph.Kind]plan.CheckKind{
		graph.Resource: plan.CheckResource, graph.Ephemeral: plan.CheckResource,
		graph.Output: plan.CheckOutput, graph.Check: plan.CheckBlock, graph.Variable: plan.CheckVariable,
	}
	for _, n := range v.Graph.Nodes {
		if !n.Checked() {
			continue
		}
		check := plan.Check{Kind: kinds[n.Kind], Address: n.String(), Status: plan.Unknown}
		if c := v.nodes[n.ID].checked; c != nil {
			check.Status, check.Objects = c.summarize(n)
		}
		checks = append(checks, check)
	}
	slices.SortFunc(checks, func(a, b plan.Check) int { return strings.Compare(a.Address, b.Address) })
	return checks
}

func (c *checked) summarize(n *graph.Node) (plan.Status, []plan.CheckedObject) {
	rules := len(n.Rules)
	if n.Resource != nil {
		rules += len(n.Resource.Postconditions)
	}
	byGravity := []plan.Status{plan.Pass, plan.Unknown, plan.Fail, plan.Error}
	worst := 0
	objects := make([]plan.CheckedObject, len(c.objects))
	for i, o := range c.objects {
		status := plan.Pass
		switch {
		case o.errored:
			status = plan.Error
		case len(o.failures) > 0:
			status = plan.Fail
		case o.passed < rules:
			status = plan.Unknown
		}
		objects[i] = plan.CheckedObject{Address: o.address, Status: status, Failures: o.failures}
		worst = max(worst, slices.Index(byGravity, status))
	}
	return byGravity[worst], objects
}
