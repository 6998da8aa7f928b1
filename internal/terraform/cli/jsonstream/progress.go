package jsonstream

import (
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

var stages = map[engine.Stage]string{
	engine.StageStarted: "_start", engine.StageDone: "_complete",
	engine.StageFailed: "_errored", engine.StagePending: "_errored",
}

// Progress writes a message for each event. Those that OpenTofu has no type for,
// such as waiting, are of type "log".
func (s *Stream) Progress(events []engine.Progress) {
	messages := make([]fields, 0, len(events))
	for _, e := range events {
		kind, f := "log", fields{}
		if e.Folder != "" {
			f["stack"] = e.Folder
		}
		object, _, _ := strings.Cut(e.Address, " (deposed")
		if address, err := addrs.ParseInstance(object); err == nil {
			if name, hook := hookOf(e); name != "" {
				hook["resource"] = describe(address)
				kind, f["hook"] = name, hook
			}
		}
		messages = append(messages, message(kind, terminal.Describe(e), f))
	}
	s.send(messages...)
}

func hookOf(e engine.Progress) (kind string, hook fields) {
	stage, known := stages[e.Stage]
	switch {
	case e.Stage == engine.StageOutput && e.Action.Provisioner() != "":
		return "provision_progress", fields{"provisioner": e.Action.Provisioner(), "output": e.Text}
	case !known || e.Action == engine.ActionImport || e.Action == engine.ActionRefresh && stage == "_errored":
		return "", nil
	case e.Action.Provisioner() != "":
		return "provision" + stage, fields{"provisioner": e.Action.Provisioner()}
	}
	if e.Action == engine.ActionOpen || e.Action == engine.ActionClose {
		if stage == "_errored" {
			return "", nil
		}
		return "ephemeral_action" + strings.Replace(stage, "_start", "_started", 1), fields{"Msg": terminal.Describe(e)}
	}
	hook = fields{}
	if exists := e.Stage == engine.StageStarted || e.Stage == engine.StageDone && e.Action != engine.ActionDelete; exists && e.Text != "" {
		hook["id_key"], hook["id_value"] = "id", e.Text
	}
	if e.Action == engine.ActionRefresh {
		return "refresh" + stage, hook
	}
	hook["action"] = e.Action
	if e.Stage != engine.StageStarted {
		hook["elapsed_seconds"] = int(e.Took.Round(time.Second).Seconds())
	}
	return "apply" + stage, hook
}
