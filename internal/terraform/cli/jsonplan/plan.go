package jsonplan

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

var actions = map[plan.Action]tfjson.Actions{
	plan.NoOp: {"no-op"}, plan.Create: {"create"}, plan.Read: {"read"}, plan.Update: {"update"},
	plan.DeleteThenCreate: {"delete", "create"}, plan.CreateThenDelete: {"create", "delete"},
	plan.Delete: {"delete"}, plan.Forget: {"forget"}, plan.ForgetThenCreate: {"forget", "create"},
}

// Plan gives the document of a Full plan and the configuration that it was made from.
func Plan(p *plan.Plan, cfg *config.Config) ([]byte, error) {
	d := &planDocument{plan: p, planned: object{}, fields: object{
		"format_version": "1.2", "terraform_version": tfstate.LanguageVersion,
		"timestamp": p.Timestamp.UTC().Format(time.RFC3339), "errored": p.Errored,
		"configuration": configuration(cfg, p.Schemas),
	}}
	if err := errors.Join(d.addVariables(), d.addChanges(), d.addDrift(), d.addOutputs(), d.addPrior()); err != nil {
		return nil, err
	}
	var relevant []object
	for _, a := range p.Relevant {
		relevant = append(relevant, object{"resource": a.Address.String(), "attribute": steps(a.Path)})
	}
	d.fields["planned_values"] = d.planned
	putAll(d.fields, "relevant_attributes", relevant)
	putAll(d.fields, "unread_resources", p.UnreadNames())
	putAll(d.fields, "checks", planChecks(p.Checks))
	return json.Marshal(d.fields)
}

type planDocument struct {
	plan            *plan.Plan
	fields, planned object
}

func (d *planDocument) addVariables() error {
	variables := object{}
	for name, encoded := range d.plan.Variables {
		value, err := encoded.DecodeUnmarked(cty.DynamicPseudoType)
		if err != nil {
			return fmt.Errorf("var.%s: %w", name, err)
		}
		variables[name] = object{"value": plainOrNull(value)}
	}
	putEach(d.fields, "variables", variables)
	return nil
}

func (d *planDocument) addChanges() error {
	tree := moduleTree{}
	var changes []json.RawMessage
	for _, c := range d.plan.Changes {
		if c.Action == plan.Delete && c.Address.Resource.Mode == addrs.Data {
			continue
		}
		change, after, err := d.change(c)
		if err != nil {
			return err
		}
		changes = append(changes, change)
		if c.Action == plan.Delete || c.Deposed != "" {
			continue
		}
		resource := identify(c.Address, c.Provider)
		resource.SchemaVersion = d.plan.Schema(c).Version
		if err := tree.add(c.Address, resource, after); err != nil {
			return err
		}
	}
	d.planned["root_module"] = tree.document(addrs.RootInstance)
	putAll(d.fields, "resource_changes", changes)
	return nil
}

func (d *planDocument) addDrift() error {
	var drift []json.RawMessage
	for _, c := range d.plan.Drift {
		change, _, err := d.change(c)
		if err != nil {
			return err
		}
		drift = append(drift, change)
	}
	putAll(d.fields, "resource_drift", drift)
	return nil
}

func (d *planDocument) change(c *plan.Change) (_ json.RawMessage, after cty.Value, err error) {
	r := d.plan.Schema(c)
	if r == nil {
		return nil, after, fmt.Errorf("%s: the plan lacks its schema", c.Address)
	}
	before, beforeErr := c.Before.Decode(r.Block.ImpliedType())
	after, afterErr := c.After.Decode(r.Block.ImpliedType())
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, after, fmt.Errorf("%s: %w", c.Address, err)
	}
	change := difference(c.Action, before, after, object{})
	change.BeforeSensitive = secretsOf(before)
	change.AfterSensitive = secretsOf(after)
	for _, path := range c.ReplacePaths {
		change.ReplacePaths = append(change.ReplacePaths, steps(path))
	}
	if c.ByIdentity {
		change.Importing = &tfjson.Importing{Identity: json.RawMessage(c.ImportID)}
	} else if c.ImportID != "" {
		change.Importing = &tfjson.Importing{ID: c.ImportID}
	}
	entry := tfjson.ResourceChange{
		Address: c.Address.String(), ModuleAddress: c.Address.Module.String(), Mode: modeOf(c.Address),
		Type: c.Address.Resource.Type, Name: c.Address.Resource.Name, Index: indexOf(c.Address),
		ProviderName: c.Provider, DeposedKey: c.Deposed, Change: change, ActionReason: tfjson.ActionReason(c.Reason),
	}
	if c.Moved() {
		entry.PreviousAddress = c.Previous.String()
	}
	encoded, err := json.Marshal(entry)
	return encoded, after, err
}

// difference gives what the changes of resources and outputs share. allKnown is
// after_unknown for a value with no unknown part.
func difference(action plan.Action, before, after cty.Value, allKnown any) *tfjson.Change {
	change := &tfjson.Change{Actions: actions[action], Before: plainOrNull(before), AfterUnknown: allKnown}
	if part, known := plain(after); known {
		change.After = &part // a pointer, so that null is written and not left out
	}
	if unmarked, _ := after.UnmarkDeep(); !unmarked.IsWhollyKnown() {
		change.AfterUnknown, _ = unknowns(unmarked)
	}
	return change
}

func (d *planDocument) addOutputs() error {
	changes, values := object{}, object{}
	for _, o := range d.plan.Outputs {
		before, beforeErr := o.Before.DecodeUnmarked(cty.DynamicPseudoType)
		after, afterErr := o.After.DecodeUnmarked(cty.DynamicPseudoType)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return fmt.Errorf("output.%s: %w", o.Name, err)
		}
		change := difference(o.Action, before, after, false)
		change.BeforeSensitive = o.Sensitive
		change.AfterSensitive = o.Sensitive
		changes[o.Name] = change
		if o.Action == plan.Delete {
			continue
		}
		value := object{"sensitive": o.Sensitive}
		if after.IsWhollyKnown() {
			value["type"], value["value"] = after.Type(), plainOrNull(after)
		}
		values[o.Name] = value
	}
	putEach(d.fields, "output_changes", changes)
	putEach(d.planned, "outputs", values)
	return nil
}

func (d *planDocument) addPrior() error {
	prior, err := tfstate.FromRecords(d.plan.Prior)
	if err != nil || len(prior.Objects) == 0 && len(prior.Outputs) == 0 {
		return err
	}
	prior.Checks = nil
	d.fields["prior_state"], err = stateDocument(prior, d.plan.Schemas)
	return err
}
