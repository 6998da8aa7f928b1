// Package events tells of a run in the forms that Pulumi's callers read: the engine's
// events, in a file, over gRPC or on standard output, and the digest of a preview.
package events

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
)

// Options says what is to be written, and where.
type Options struct {
	// Log is the event log: a file's path, "tcp://HOST:PORT", or "" for none.
	Log string
	// JSON, if set, gets the digest of a preview and the events of an update.
	JSON io.Writer
	// StreamPreview has JSON get the events of a preview too.
	StreamPreview bool

	// Config is the stack's configuration, with its secrets hidden.
	Config map[string]string
	// Plain leaves Pulumi's colour tags out of messages.
	Plain bool

	// These choose the steps and values of a digest.
	ShowSames, ShowReplacements, HideOutputs bool
}

// Teller writes the events of one run. As under Pulumi, its preview and its update are each a
// phase with a prelude and a summary of its own, and the update's log takes the place of the preview's.
type Teller struct {
	Options
	// phase is nil between phases.
	phase *phase
	err   error
}

type phase struct {
	preview  bool
	started  time.Time
	sequence int
	log      sink
	// digest is set if JSON is to get one.
	digest *digest

	// steps counts those that have ended.
	steps int
	// told has what is not to be written again, should a new coordinator repeat it.
	told     map[eventKey]bool
	toldDiag map[diag.Diagnostic]bool
}

type eventKey struct {
	moment     task.Moment
	op         task.Op
	urn, oldID string
}

// Start begins the first phase.
func Start(o Options, preview bool) (*Teller, error) {
	t := &Teller{Options: o}
	t.begin(preview)
	return t, t.err
}

// Err returns what has gone wrong in writing, if anything.
func (t *Teller) Err() error { return t.err }

func (t *Teller) begin(preview bool) {
	t.phase = &phase{preview: preview, started: time.Now(), told: map[eventKey]bool{}, toldDiag: map[diag.Diagnostic]bool{}}
	if t.JSON != nil && preview && !t.StreamPreview {
		t.phase.digest = &digest{Config: t.Config, refreshing: map[string]int{}}
	}
	if t.Log != "" {
		var err error
		t.phase.log, err = openSink(t.Log)
		t.err = errors.Join(t.err, err)
	}
	t.write("preludeEvent", map[string]any{"config": t.Config}, false)
}

// resume begins the update, if the preview has ended and more has come.
func (t *Teller) resume() {
	if t.phase == nil {
		t.begin(false)
	}
}

// write numbers an event. An internal one goes only to the log.
func (t *Teller) write(kind string, payload any, internal bool) {
	p := t.phase
	line, err := json.Marshal(map[string]any{"sequence": p.sequence, "timestamp": time.Now().Unix(), kind: payload})
	p.sequence++
	if err != nil {
		t.err = errors.Join(t.err, err)
		return
	}
	line = append(line, '\n')
	if p.log != nil {
		if err := p.log.send(line); err != nil {
			t.err = errors.Join(t.err, err, p.log.close())
			p.log = nil
		}
	}
	if t.JSON != nil && p.digest == nil && !internal {
		// The command reports a failure of its standard output.
		_, _ = t.JSON.Write(line)
	}
}

// Steps tells of the moments of steps.
func (t *Teller) Steps(events []task.Event) {
	t.resume()
	for _, e := range events {
		key := eventKey{moment: e.Moment, op: e.Op, urn: e.Subject().URN}
		if e.Old != nil {
			key.oldID = e.Old.Replaced + "/" + e.Old.ID
		}
		if !t.phase.told[key] {
			t.phase.told[key] = true
			t.step(&e)
		}
	}
}

func (t *Teller) step(e *task.Event) {
	p := t.phase
	internal := urn.IsDefaultProvider(e.Subject().URN)
	if p.digest != nil && !internal {
		p.digest.add(e, t.Options)
	}
	payload := map[string]any{"metadata": metadataOf(e)}
	if p.preview {
		payload["planning"] = true
	}
	switch e.Moment {
	case task.Began:
		t.write("resourcePreEvent", payload, internal)
	case task.Ended, task.GaveOutputs:
		if e.Moment == task.Ended && e.Op.Logical() && !internal {
			p.steps++
		}
		t.write("resOutputsEvent", payload, internal)
	case task.Failed:
		t.stepFailed(e)
	}
}

func (t *Teller) stepFailed(e *task.Event) {
	p := t.phase
	for _, d := range e.Errors {
		text := cmp.Or(d.Detail, d.Summary)
		if p.preview {
			text = "Preview failed: " + text
		}
		t.diagnose(d, text)
	}
	if !p.preview {
		t.write("resOpFailedEvent", map[string]any{"metadata": metadataOf(e), "status": 0, "steps": p.steps}, false)
	}
}

// Output tells what programs and plugins have printed or logged.
func (t *Teller) Output(progress []engine.Progress) {
	for _, p := range progress {
		if p.Stage != engine.StageOutput {
			continue
		}
		t.resume()
		severity, text, labelled := strings.Cut(p.Text, ": ")
		if !labelled || severity != "warning" && severity != "error" {
			severity = "info"
			text = p.Text
		}
		t.message(p.Address, severity, text)
	}
}

func (t *Teller) diagnose(d diag.Diagnostic, text string) {
	if t.phase.toldDiag[d] {
		return
	}
	t.phase.toldDiag[d] = true
	severity := "error"
	if d.Warning {
		severity = "warning"
	}
	t.message(d.Address, severity, text)
}

// Pulumi's colour tags.
const reset = "<{%reset%}>"

var colours = map[string]string{"error": "<{%fg 1%}>", "warning": "<{%fg 3%}>"}

type diagnostic struct {
	URN      string `json:"urn,omitempty"`
	Prefix   string `json:"prefix,omitempty"`
	Message  string `json:"message"`
	Color    string `json:"color,omitempty"`
	Severity string `json:"severity"`
}

func (t *Teller) message(address, severity, text string) {
	d := diagnostic{Message: text + "\n", Color: "never", Severity: severity}
	if urn.Valid(address) {
		d.URN = address
	}
	if severity != "info" {
		d.Prefix = severity + ": "
	}
	if digest := t.phase.digest; digest != nil {
		digest.Diagnostics = append(digest.Diagnostics, diagnostic{URN: d.URN, Message: d.Prefix + d.Message, Severity: severity})
	}
	if !t.Plain {
		d.Color = "raw"
		d.Message = reset + text + reset + "\n"
		if d.Prefix != "" {
			d.Prefix = colours[severity] + d.Prefix + reset
		}
	}
	t.write("diagnosticEvent", d, false)
}

// Ending is how a phase has ended.
type Ending struct {
	// Report is nil if the phase ended without one.
	Report    *task.Report
	Diags     diag.List
	Cancelled bool
}

// End ends the phase. After a preview that was not approved there is none to end.
func (t *Teller) End(e Ending) {
	if t.phase == nil && (e.Report == nil || e.Report.Preview) {
		return
	}
	t.resume()
	p := t.phase
	for _, d := range e.Diags {
		t.diagnose(d, Words(d))
	}
	counts := map[string]int{}
	if e.Report != nil && e.Report.Preview == p.preview {
		maps.Copy(counts, e.Report.PulumiCounts)
	}
	result := "succeeded"
	if e.Cancelled {
		result = "canceled"
	} else if e.Diags.HasErrors() {
		result = "failed"
	}
	took := time.Since(p.started)
	t.write("summaryEvent", map[string]any{"maybeCorrupt": false, "durationSeconds": math.Ceil(took.Seconds()),
		"resourceChanges": counts, "PolicyPacks": map[string]string{}, "isPreview": p.preview, "result": result}, false)
	t.write("cancelEvent", struct{}{}, false)
	if p.digest != nil {
		p.digest.Duration = took
		p.digest.ChangeSummary = counts
		t.err = errors.Join(t.err, p.digest.write(t.JSON))
	}
	if p.log != nil {
		t.err = errors.Join(t.err, p.log.close())
	}
	t.phase = nil
}

// Words gives a diagnostic as one text. The SDKs know a program's failure by Pulumi's words for it.
func Words(d diag.Diagnostic) string {
	if d.Summary == task.ProgramFailed {
		return "an unhandled error occurred: " + d.Summary + ": " + d.Detail
	}
	d.Address = ""
	return d.String()
}
