package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/require"
)

// operate runs an operation, and reads from its event log what the assertions look at.
func (p *project) operate(command string, args []string) (changes display.ResourceChanges, events []engine.Event, failure error) {
	path := filepath.Join(filepath.Dir(p.dir), "events")
	_, failure = p.flotilla(append([]string{command, "-event-log", path}, args...)...)
	log, err := os.ReadFile(path)
	require.NoError(p.l, err, failure)
	// What stands for a secret's ciphertext cannot be decrypted.
	log = bytes.ReplaceAll(log, []byte(`"ciphertext":"[secret]"`), []byte(`"plaintext":"\"[secret]\""`))
	changes = display.ResourceChanges{}
	for line := range bytes.Lines(log) {
		var e apitype.EngineEvent
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		require.NoError(p.l, decoder.Decode(&e))
		switch {
		case e.ResourcePreEvent != nil:
			events = append(events, engine.NewEvent(engine.ResourcePreEventPayload{Metadata: p.step(e.ResourcePreEvent.Metadata)}))
		case e.ResOutputsEvent != nil:
			events = append(events, engine.NewEvent(engine.ResourceOutputsEventPayload{Metadata: p.step(e.ResOutputsEvent.Metadata)}))
		case e.DiagnosticEvent != nil:
			d := e.DiagnosticEvent
			events = append(events, engine.NewEvent(engine.DiagEventPayload{URN: resource.URN(d.URN), Message: d.Message, Severity: diag.Severity(d.Severity)}))
		case e.SummaryEvent != nil:
			for op, n := range e.SummaryEvent.ResourceChanges {
				changes[display.StepOp(op)] = n
			}
		}
	}
	return changes, events, failure
}

func (p *project) step(m apitype.StepEventMetadata) engine.StepEventMetadata {
	return engine.StepEventMetadata{Op: display.StepOp(m.Op), URN: resource.URN(m.URN), Old: p.state(m.Old), New: p.state(m.New)}
}

func (p *project) state(s *apitype.StepEventStateMetadata) *engine.StepEventStateMetadata {
	if s == nil {
		return nil
	}
	return &engine.StepEventStateMetadata{ID: resource.ID(s.ID), Inputs: p.properties(s.Inputs), Outputs: p.properties(s.Outputs)}
}

func (p *project) properties(m map[string]any) property.Map {
	properties, err := stack.DeserializeProperties(m, config.NopDecrypter)
	require.NoError(p.l, err)
	return resource.FromResourcePropertyMap(properties)
}
