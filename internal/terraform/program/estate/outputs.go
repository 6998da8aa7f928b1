package estate

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

const unreadable = "Unable to read remote state"

// SawUnknown implements program.Estate.
func (p *pass) SawUnknown() bool { return p.sawUnknown }

// Outputs implements program.Estate.
func (p *pass) Outputs(config cty.Value, done func(map[string]cty.Value, diag.List)) {
	place, call, err := remotestate.Place(p.stack.Input.Dir, config)
	switch {
	case err != nil:
		done(nil, diag.FromError(err))
	case call == nil:
		done(p.outputsAt(place))
	default:
		p.callShared(*call, func(o engine.Outcome) {
			if o.Status != engine.OK {
				done(nil, append(o.Diags, diag.Errorf(unreadable, "Its address could not be found out.")...))
				return
			}
			done(p.outputsAt(string(o.Data)))
		})
	}
}

func (p *pass) outputsAt(place string) (map[string]cty.Value, diag.List) {
	e := p.estate
	other := e.byFolder[e.Places[place]]
	switch {
	case e.Outside[place] != "":
		return p.outputsOnFleet(e.Outside[place])
	case other == nil:
		return nil, nil
	case other == p.stack:
		return stored(p.Records())
	}
	if diags := p.need(other); diags.HasErrors() {
		return nil, diags
	}
	if e.Mode == plan.Destroy {
		return stored(other.host.Records())
	}
	if other.status != job.Applied && (other.status != job.Planned || p.step != planning) {
		p.early = true
		return nil, diag.Errorf(unreadable, "The stack %s has not had its turn.", other.Folder)
	}
	p.sawUnknown = p.sawUnknown || !cty.ObjectVal(other.outputs).IsWhollyKnown()
	return other.outputs, nil
}

// need notes an order that the configuration's source may not have shown.
func (p *pass) need(other *stack) diag.List {
	s, e := p.stack, p.estate
	if slices.Contains(s.needs, other) {
		return nil
	}
	if p.step == applying {
		return diag.Errorf(unreadable, "It is that of the stack %s, which the plan could not know, and so could not put first. Name that stack under \"after\" in flotilla.hcl.", other.Folder)
	}
	cycle := job.Cycle(s.Folder, func(folder string) []string {
		if folder == s.Folder {
			return []string{other.Folder}
		}
		return folders(e.byFolder[folder].needs)
	})
	if cycle != nil {
		return job.CycleError(cycle)
	}
	e.link(s, []string{other.Folder})
	return nil
}

// outputsOnFleet reads a stack that the run leaves out. Its state file, if it has one, is out of date.
func (p *pass) outputsOnFleet(name string) (map[string]cty.Value, diag.List) {
	type reading struct {
		Outputs map[string][]byte `msgpack:"outputs"`
		Diags   diag.List         `msgpack:"diags,omitempty"`
	}
	r := engine.Recorded(p.Host, "outputs of "+name, func() reading {
		records, err := p.ReadStack(name)
		if err == nil && records == nil {
			return reading{Diags: diag.Errorf(unreadable, "There is no stack %q.", name)}
		}
		return reading{Outputs: outputRecords(records), Diags: diag.FromError(err)}
	})
	if r.Diags.HasErrors() {
		return nil, r.Diags
	}
	return stored(r.Outputs)
}

func stored(records map[string][]byte) (map[string]cty.Value, diag.List) {
	outputs, err := remotestate.Outputs(records)
	return outputs, diag.FromError(err)
}

func outputRecords(records map[string][]byte) map[string][]byte {
	outputs := map[string][]byte{}
	for key, record := range records {
		if tfstate.IsOutputKey(key) {
			outputs[key] = record
		}
	}
	return outputs
}
