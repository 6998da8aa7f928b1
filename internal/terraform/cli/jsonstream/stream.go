// Package jsonstream writes what "plan -json" and "apply -json" print: OpenTofu's
// machine-readable messages, one on each line.
package jsonstream

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

const (
	uiVersion  = "1.2"
	timeFormat = "2006-01-02T15:04:05.000000Z07:00"
)

type fields = map[string]any

// Stream writes messages to standard output. It is safe for concurrent use.
type Stream struct {
	ui *terminal.UI
	// stack is the folder that each message names, in an estate.
	stack string
}

// Of gives the stream for the messages about one stack of an estate.
func (s *Stream) Of(folder string) *Stream { return &Stream{ui: s.ui, stack: folder} }

// Status writes how far a stack of an estate has come.
func (s *Stream) Status(status, because string, needs []string, text string) {
	f := fields{"status": status, "needs": append([]string{}, needs...)}
	if because != "" {
		f["because"] = because
	}
	s.send(message("stack_status", text, f))
}

// Start writes the first message, and diverts u's diagnostics and notices into the stream.
func Start(u *terminal.UI, version string) *Stream {
	s := &Stream{ui: u}
	u.Divert(s)
	s.send(message("version", "Flotilla "+version, fields{"flotilla": version, "tofu": tfstate.LanguageVersion, "ui": uiVersion}))
	return s
}

func message(kind, text string, f fields) fields {
	if f["@level"] == nil {
		f["@level"] = "info"
	}
	f["@message"], f["@module"] = text, "tofu.ui"
	f["@timestamp"], f["type"] = time.Now().Format(timeFormat), kind
	return f
}

func (s *Stream) send(messages ...fields) {
	var lines bytes.Buffer
	for _, m := range messages {
		if s.stack != "" {
			m["stack"] = s.stack
		}
		// Messages are plain data, and the UI keeps a failure to write.
		_ = json.NewEncoder(&lines).Encode(m)
	}
	_, _ = s.ui.Out().Write(terminal.CleanJSON(lines.Bytes()))
}

// Notice writes a message for people.
func (s *Stream) Notice(text string) { s.send(message("log", strings.TrimSpace(text), fields{})) }

// Diagnostics writes one message for each.
func (s *Stream) Diagnostics(list diag.List) { s.DiagnosticsWith(list, nil) }

// Send writes a message of any type. Its level is "info" unless the fields have an "@level".
func (s *Stream) Send(kind, text string, f map[string]any) { s.send(message(kind, text, f)) }

// DiagnosticsWith is Diagnostics with more fields in each message.
func (s *Stream) DiagnosticsWith(list diag.List, more map[string]any) {
	for i, d := range Diagnostics(list, s.ui.Source) {
		label, level := "Error: ", "error"
		if list[i].Warning {
			label, level = "Warning: ", "warn"
		}
		m := message("diagnostic", label+d.Summary, fields{"diagnostic": d})
		m["@level"] = level
		maps.Copy(m, more)
		s.send(m)
	}
}

type resource struct {
	Address         string `json:"addr"`
	Module          string `json:"module"`
	Resource        string `json:"resource"`
	ImpliedProvider string `json:"implied_provider"`
	Type            string `json:"resource_type"`
	Name            string `json:"resource_name"`
	Key             any    `json:"resource_key"`
}

func describe(i addrs.Instance) resource {
	r := resource{
		Address: i.String(), Module: i.Module.String(), Resource: i.Resource.String() + i.Key.String(),
		ImpliedProvider: i.Resource.ImpliedProvider(), Type: i.Resource.Type, Name: i.Resource.Name,
	}
	switch i.Key.Kind() {
	case addrs.IntKeyKind:
		r.Key = i.Key.Int()
	case addrs.StringKeyKind:
		r.Key = i.Key.Text()
	}
	return r
}

var actions = map[plan.Action]string{
	plan.NoOp: "noop", plan.Create: "create", plan.Read: "read", plan.Update: "update",
	plan.DeleteThenCreate: "replace", plan.CreateThenDelete: "replace", plan.Delete: "delete", plan.Forget: "remove",
	plan.ForgetThenCreate: "replace",
}

var reasons = map[plan.Reason]string{
	plan.ReplaceBecauseTainted:      "tainted",
	plan.ReplaceByRequest:           "requested",
	plan.ReplaceByTriggers:          "replace_triggered_by",
	plan.ReplaceBecauseCannotUpdate: "cannot_update",
}

func change(c *plan.Change) (action string, f fields) {
	action, f = actions[c.Action], fields{"resource": describe(c.Address)}
	if c.Moved() {
		f["previous_resource"] = describe(c.Previous)
		if c.Action == plan.NoOp {
			action = "move"
		}
	}
	if c.ImportID != "" {
		f["importing"] = fields{"id": c.ImportID}
		if c.ByIdentity {
			f["importing"] = fields{"identity": json.RawMessage(c.ImportID)}
		}
		if c.Action == plan.NoOp {
			action = "import"
		}
	}
	if short, ok := reasons[c.Reason]; ok {
		f["reason"] = short
	} else if c.Reason != "" {
		f["reason"] = c.Reason
	}
	f["action"] = action
	return action, f
}

// Plan writes the drift, the changes, their summary and the outputs' changes.
func (s *Stream) Plan(p *plan.Plan) {
	for _, c := range p.Drift {
		action, f := change(c)
		s.send(message("resource_drift", fmt.Sprintf("%s: Drift detected (%s)", c.Address, action), fields{"change": f}))
	}
	if len(p.Unread) > 0 {
		s.send(message("unread_resources", fmt.Sprintf("Not read, because of -minimal-refresh: %d", len(p.Unread)), fields{"resources": p.UnreadNames()}))
	}
	s.Changes(p)
	n := p.Counts()
	text := fmt.Sprintf("%d to add, %d to change, %d to destroy", n.Add, n.Change, n.Destroy)
	if n.Import > 0 {
		text = fmt.Sprintf("%d to import, %s", n.Import, text)
	}
	if n.Forget > 0 {
		text = fmt.Sprintf("%s, %d to forget", text, n.Forget)
	}
	s.Summary("plan", "Plan: "+text+".", n)
	outputs := fields{}
	for _, o := range p.Outputs {
		outputs[o.Name] = fields{"sensitive": o.Sensitive, "action": actions[o.Action]}
	}
	if len(outputs) > 0 {
		s.sendOutputs(outputs)
	}
}

// Changes writes only the changes, as the apply of a saved plan begins with.
func (s *Stream) Changes(p *plan.Plan) {
	for _, c := range p.Changes {
		if c.Unchanged() || c.Action == plan.Delete && c.Address.Resource.Mode == addrs.Data {
			continue
		}
		action, f := change(c)
		s.send(message("planned_change", fmt.Sprintf("%s: Plan to %s", c.Address, action), fields{"change": f}))
	}
}

// Summary writes what a "plan", "apply" or "destroy" came to.
func (s *Stream) Summary(operation, text string, n plan.Counts) {
	s.send(message("change_summary", text, fields{"changes": fields{
		"add": n.Add, "change": n.Change, "import": n.Import, "remove": n.Destroy, "forget": n.Forget, "operation": operation,
	}}))
}

// Outputs writes the outputs after an apply, without the values of sensitive ones.
func (s *Stream) Outputs(list []*tfstate.Output) {
	outputs := fields{}
	for _, o := range list {
		f := fields{"sensitive": o.Sensitive, "type": json.RawMessage(o.Type)}
		if !o.Sensitive {
			f["value"] = json.RawMessage(o.JSON)
		}
		outputs[o.Name] = f
	}
	s.sendOutputs(outputs)
}

func (s *Stream) sendOutputs(outputs fields) {
	s.send(message("outputs", fmt.Sprintf("Outputs: %d", len(outputs)), fields{"outputs": outputs}))
}
