// Package program is the Terraform language's engine.Program: it validates,
// plans and applies a configuration on the coordinator.
//
// Each of the three is one walk over the same static graph. All work that needs a
// provider is a call to a worker, so nothing here blocks but the reading of files
// and provider functions.
package program

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/outside"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/seats"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/values"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// run is what the walks of one run share.
type run struct {
	host    engine.Host
	input   *job.Input
	options options
	root    *config.Config
	seats   *seats.Seats
	stack   *stack
	graph   *graph.Graph
	// variables holds the values of the root module's.
	variables map[string]cty.Value
	// timestamp is that of the plan.
	timestamp time.Time
	// pending holds the pending creates by address.
	pending map[string]engine.Pending
	// movedPending holds the new addresses of those that the configuration has moved.
	movedPending map[addrs.Instance]bool
	// movingPending holds their old ones.
	movingPending map[addrs.Instance]bool
	// claims holds the names under which pending creates, and this run's, expect their objects.
	claims engine.Claims
	// owned is built by owners, and firstStored by storedWitness.
	owned       map[ownedKey][]*tfstate.Object
	firstStored map[witnessKey]*tfstate.Object

	problems problems
	summary  job.Summary
	finding  engine.Finding
}

// Run is the engine.Program for job.Language.
func Run(host engine.Host) {
	r := &run{host: host, timestamp: host.Run().Started.UTC().Truncate(time.Second), pending: map[string]engine.Pending{}}
	if !r.load() {
		r.finish(false)
		return
	}
	switch r.input.Operation {
	case job.Validate:
		r.prepare(func() { r.validate(func() { r.finish(true) }) })
	case job.Schemas:
		r.sendSchemas()
	case job.Graph:
		r.prepare(r.draw)
	case job.Import:
		r.prepare(r.importObject)
	case job.Generate:
		r.prepare(r.generate)
	case job.Plan:
		r.plan(func(p *plan.Plan) { r.show(p, true) })
	case job.Apply:
		r.apply()
	case job.Propose:
		r.plan(r.handOver)
	case job.Check:
		r.check()
	default:
		r.fail(diag.Errorf("Unknown operation", "This coordinator does not know operation %d. Upgrade it to the version of the CLI.", r.input.Operation))
	}
}

// load reads the input, the configuration and the stack.
func (r *run) load() bool {
	var err error
	if r.input, err = job.DecodeInput(r.host.Run().Input); err != nil {
		return r.report(diag.FromError(err))
	}
	r.summary.Mode = r.input.Mode
	var diags diag.List
	// The CLI has read the same files, and has shown the warnings.
	if r.root, diags = config.Load(r.input.Bundle); diags.HasErrors() {
		return r.report(diags)
	}
	if r.options, diags = readOptions(r.input); !r.report(diags) {
		return false
	}
	r.seats = seats.New(r.host, r.input, r.root)
	var records map[string][]byte
	if r.input.Operation != job.Validate {
		records = r.host.Records()
	}
	if r.stack, err = readStack(records, r.root); err != nil {
		return r.report(diag.Errorf("Unable to read the state", "%s.", err))
	}
	for _, stored := range r.stack.providers {
		if !r.report(diag.FromError(tfstate.CheckSource(stored.Provider))) {
			return false
		}
	}
	r.claims = engine.Claims{}
	for _, p := range r.host.Pending() {
		// A check begins afresh.
		if p.Forgotten && r.checking() {
			continue
		}
		r.pending[p.Address] = p
		r.claims.Add(p.Address, p.Type, p.Locator)
	}
	r.movePending()
	if slices.Contains([]job.Operation{job.Plan, job.Apply, job.Propose, job.Import, job.Generate, job.Check}, r.input.Operation) {
		return r.report(r.readVariables())
	}
	return true
}

// prepare gets the schemas and builds the graph.
func (r *run) prepare(next func()) {
	leftovers := r.stack.leftovers()
	r.seats.LoadSchemas(leftovers, func(ok bool, diags diag.List) {
		if r.report(diags) && ok {
			r.graph, diags = graph.Build(r.root, r.seats.Schemas, leftovers)
			r.report(diags)
		}
		if r.graph != nil {
			r.graph.NameExpressions()
		}
		r.then(next)(r.graph != nil)
	})
}

// then returns a function that goes on after a success, and else ends the run.
func (r *run) then(next func()) func(ok bool) {
	return func(ok bool) {
		if ok {
			next()
		} else {
			r.finish(false)
		}
	}
}

func (r *run) sendSchemas() {
	r.seats.LoadSchemas(r.stack.leftovers(), func(ok bool, diags diag.List) {
		r.then(func() { r.send(job.Message{Schemas: r.schemas()}) })(r.report(diags) && ok)
	})
}

func (r *run) schemas() map[string]*schema.Provider {
	all := map[string]*schema.Provider{}
	for p, s := range r.seats.Schemas {
		all[p.String()] = s
	}
	return all
}

// send ends the run with its one answer.
func (r *run) send(m job.Message) {
	r.host.Show("answer", m.Encode())
	r.finish(true)
}

// newValues starts a walk over some nodes.
func (r *run) newValues(phase values.Phase, nodes graph.Set, lenient bool) *values.Values {
	o := funcs.Options{Dir: r.input.Dir, Home: r.input.Home, PureOnly: phase != values.Apply}
	if phase != values.Validate {
		o.PlanTime = r.timestamp
	}
	door := outside.New(r.host, phase == values.Apply)
	builtIn := door.BuiltIn(o)
	contexts := map[*config.Module]*hcl.EvalContext{}
	return values.New(values.Options{
		Phase: phase, Graph: r.graph, Nodes: nodes, Lenient: lenient, Door: door,
		Sparse:    r.input.Mode == plan.RefreshOnly || r.input.Mode == plan.Normal && r.partial(),
		Variables: r.variables, Stored: r.stack.current,
		Workspace: cmp.Or(r.input.Workspace, "default"), Cwd: cmp.Or(r.input.Cwd, r.input.Dir),
		Functions: func(m *graph.Module) *hcl.EvalContext {
			source := m.Config.Module
			if contexts[source] == nil {
				contexts[source] = builtIn.NewChild()
				contexts[source].Functions = r.seats.Functions(source)
				door.Provided(contexts[source].Functions)
			}
			return contexts[source]
		},
	})
}

// report keeps diagnostics for the user, and says whether they are free of errors.
func (r *run) report(diags diag.List) bool {
	r.problems.add(diags)
	return !diags.HasErrors()
}

func (r *run) fail(diags diag.List) {
	r.report(diags)
	r.finish(false)
}

func (r *run) finish(ok bool) {
	diags := r.problems.take()
	if !ok && !diags.HasErrors() {
		diags = append(diags, diag.Errorf("Run interrupted", "The run was stopped before it had finished.")...)
	}
	r.host.Finish(engine.Summary{Diags: diags, Data: r.summary.Encode(), Findings: r.findings(!diags.HasErrors())})
}

// options holds the addresses of an input.
type options struct {
	targets, excludes []addrs.Target
	replace           map[addrs.Instance]bool
}

func readOptions(in *job.Input) (o options, diags diag.List) {
	parse := func(flag string, texts []string) (targets []addrs.Target) {
		for _, text := range texts {
			t, err := addrs.ParseTarget(text)
			if err != nil {
				diags = append(diags, diag.Errorf("Invalid "+flag+" option", "%s", err)...)
				continue
			}
			targets = append(targets, t)
		}
		return targets
	}
	o = options{targets: parse("-target", in.Targets), excludes: parse("-exclude", in.Excludes), replace: map[addrs.Instance]bool{}}
	for _, t := range parse("-replace", in.Replace) {
		if t.IsModule() || t.Resource.Mode != addrs.Managed {
			diags = append(diags, diag.Errorf("Invalid -replace option", "Only an instance of a managed resource can be replaced, and %s is none.", t)...)
		}
		o.replace[t.Instance()] = true
	}
	refuse := func(when bool, detail string) {
		if when {
			diags = append(diags, diag.Errorf("Incompatible plan options", "%s", detail)...)
		}
	}
	refuse(len(in.Targets) > 0 && len(in.Excludes) > 0, "The -target and -exclude options are mutually exclusive.")
	refuse(len(in.Replace) > 0 && in.Mode != plan.Normal, "The -replace option cannot be used with -destroy or -refresh-only.")
	refuse(in.SkipRefresh && in.Mode == plan.RefreshOnly, "With -refresh-only and -refresh=false there would be nothing to do.")
	return o, diags
}
