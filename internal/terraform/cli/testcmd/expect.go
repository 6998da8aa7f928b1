package testcmd

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
)

// expectations holds a run's diagnostics against its expect_failures.
type expectations struct {
	*setting
	// owners gives, by the place of a condition of the root module, the address of its block.
	owners map[place]string
}

type place struct {
	file  string
	start int
}

func placeOf(r hcl.Range) place { return place{r.Filename, r.Start.Byte} }

func newExpectations(set *setting) expectations {
	e := expectations{set, map[place]string{}}
	add := func(address string, rules []*config.CheckRule) {
		for _, rule := range rules {
			e.owners[placeOf(rule.Condition.Range())] = address
		}
	}
	m := set.root.Module
	for name, v := range m.Variables {
		add("var."+name, v.Validations)
	}
	for name, o := range m.Outputs {
		add("output."+name, o.Preconditions)
	}
	for name, c := range m.Checks {
		add("check."+name, c.Asserts)
	}
	for addr, r := range m.Resources {
		add(addr.String(), slices.Concat(r.Preconditions, r.Postconditions))
	}
	return e
}

var conditionFailures = []string{values.VariableFailed, values.OutputFailed, values.PreconditionFailed, values.PostconditionFailed}

const undecidedCheck = "Check block assertion known after apply"

// scoped names the check block whose data source a diagnostic is about, if any.
func (e expectations) scoped(d diag.Diagnostic) (check string, inRoot bool) {
	addr, err := addrs.ParseInstance(d.Address)
	if err != nil {
		return "", false
	}
	if r := e.root.Resource(addr.Config()); r != nil {
		check = r.Check
	}
	return check, addr.Module.IsRoot()
}

// ofCheck reports whether a diagnostic is the failure of a check block, which outside tests only warns.
func (e expectations) ofCheck(d diag.Diagnostic) bool {
	check, _ := e.scoped(d)
	return check != "" || d.Summary == values.CheckFailed || d.Summary == undecidedCheck
}

// subjects gives the addresses under which a diagnostic may be expected, the closest first.
func (e expectations) subjects(d diag.Diagnostic) []string {
	if check, inRoot := e.scoped(d); check != "" && inRoot {
		return []string{"check." + check}
	}
	owner := e.owners[place{d.File, d.Start.Byte}]
	if owner == "" || !e.ofCheck(d) && (d.Warning || !slices.Contains(conditionFailures, d.Summary)) {
		return nil
	}
	return []string{d.Address, owner}
}

// judge takes out the failures that were expected, and adds an error for each that did not come.
func (e expectations) judge(diags diag.List) (left diag.List) {
	met := map[string]bool{}
	for _, d := range diags {
		if address := e.expected(d); address != "" {
			met[address] = true
			continue
		}
		d.Warning = d.Warning && !e.ofCheck(d)
		left = append(left, d)
	}
	for _, failure := range e.run.Expected {
		if !met[failure.Address] {
			left = append(left, diag.Errorf("Missing expected failure", "%s was expected to report an error, but did not.", failure.Address).At(failure.Range)...)
		}
	}
	return left
}

// expected gives the entry of expect_failures that covers a diagnostic, or "".
func (e expectations) expected(d diag.Diagnostic) string {
	for _, address := range e.subjects(d) {
		if slices.ContainsFunc(e.run.Expected, func(f config.ExpectedFailure) bool { return f.Address == address }) {
			return address
		}
	}
	return ""
}

// beforeApply gives what counts of the plan of a run that applies. Its check blocks are judged afterwards.
func (e expectations) beforeApply(diags diag.List) diag.List {
	diags = slices.DeleteFunc(diags, func(d diag.Diagnostic) bool { return d.Warning && e.ofCheck(d) })
	if slices.ContainsFunc(diags, func(d diag.Diagnostic) bool { return e.expected(d) != "" }) {
		return append(diags, diag.Warningf("Expected failure while planning",
			"The failure was expected, but it keeps the run block from applying, and so fails it. Add command = plan.").At(e.run.DeclRange)...)
	}
	return diags
}

// undecided gives a failure for each check block that a plan cannot decide, and so has not passed.
func (e expectations) undecided(p *plan.Plan) (diags diag.List) {
	unknown := map[string]bool{}
	for _, c := range p.Checks {
		unknown[c.Address] = slices.ContainsFunc(c.Objects, func(o plan.CheckedObject) bool { return o.Status == plan.Unknown })
	}
	for c := range e.root.All() {
		for _, name := range slices.Sorted(maps.Keys(c.Module.Checks)) {
			address := strings.TrimPrefix(c.Path.String()+".check."+name, ".")
			if unknown[address] {
				diags = append(diags, diag.Errorf(undecidedCheck, "The result of %s is not known until this plan is applied.", address).
					At(c.Module.Checks[name].Asserts[0].Condition.Range())...)
			}
		}
	}
	return diags
}
