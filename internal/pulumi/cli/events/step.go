package events

import (
	"cmp"
	"encoding/json"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// metadata is a step in an event.
type metadata struct {
	Op           task.Op                      `json:"op"`
	URN          string                       `json:"urn"`
	Type         string                       `json:"type"`
	Old          *state                       `json:"old"`
	New          *state                       `json:"new"`
	Keys         []string                     `json:"keys,omitempty"`
	Diffs        []string                     `json:"diffs,omitempty"`
	DetailedDiff map[string]task.PropertyDiff `json:"detailedDiff"`
	Logical      bool                         `json:"logical,omitempty"`
	Provider     string                       `json:"provider"`
}

// state is a resource in an event.
type state struct {
	Type           string    `json:"type"`
	URN            string    `json:"urn"`
	Custom         bool      `json:"custom,omitempty"`
	Delete         bool      `json:"delete,omitempty"`
	ID             string    `json:"id"`
	Parent         string    `json:"parent"`
	Protect        bool      `json:"protect,omitempty"`
	Taint          bool      `json:"taint,omitempty"`
	External       bool      `json:"external,omitempty"`
	RetainOnDelete bool      `json:"retainOnDelete,omitempty"`
	Inputs         value.Map `json:"inputs"`
	Outputs        value.Map `json:"outputs"`
	Provider       string    `json:"provider"`
	InitErrors     []string  `json:"initErrors,omitempty"`
	HideDiffs      []string  `json:"hideDiffs,omitempty"`
}

func metadataOf(e *task.Event) metadata {
	r := e.Subject()
	m := metadata{Op: cmp.Or(e.Found, e.Op), URN: r.URN, Type: r.Type(), Old: stateOf(e.Old), New: stateOf(e.New), Provider: r.Provider, Logical: e.Op.Logical()}
	// Only a provider tells what differs.
	if r.Custom {
		m.Keys = topNames(e.Diff.Replaces)
		m.Diffs = topNames(e.Diff.Changed)
		m.DetailedDiff = e.Diff.Detailed
	}
	return m
}

// topNames returns the properties into which the paths lead.
func topNames(paths []string) []string {
	var names []string
	for _, text := range paths {
		if path, err := value.ParsePath(text); err == nil && len(path) > 0 {
			text, _ = path[0].(string)
		}
		names = append(names, text)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func stateOf(r *record.Resource) *state {
	if r == nil {
		return nil
	}
	return &state{Type: r.Type(), URN: r.URN, Custom: r.Custom, Delete: r.Replaced != "", ID: r.ID, Parent: r.Parent, Provider: r.Provider,
		Protect: r.Protect, Taint: r.Taint, External: r.External, RetainOnDelete: r.RetainOnDelete,
		Inputs: forJSON(r.Inputs), Outputs: forJSON(r.Outputs), InitErrors: r.InitErrors, HideDiffs: r.HideDiffs()}
}

// forJSON spells secrets as Pulumi's events do, and gives as text the numbers that JSON cannot hold.
func forJSON(m value.Map) value.Map {
	return value.RewriteMap(value.With(m, nil), func(v any) any {
		if n, isNumber := v.(float64); isNumber && (math.IsNaN(n) || math.IsInf(n, 0)) {
			return value.Format(n)
		}
		switch inner, secret := value.Reveal(v); {
		case secret && value.IsUnknown(inner):
			return value.Map{value.SigKey: value.SigSecret, "plaintext": strconv.Quote(value.Unknown)}
		case secret:
			return value.Map{value.SigKey: value.SigSecret, "ciphertext": value.Hidden}
		}
		return v
	})
}

// digest is what `pulumi preview --json` writes.
type digest struct {
	Config        map[string]string `json:"config,omitempty"`
	Steps         []digestStep      `json:"steps,omitempty"`
	Diagnostics   []diagnostic      `json:"diagnostics,omitempty"`
	Duration      time.Duration     `json:"duration,omitempty"`
	ChangeSummary map[string]int    `json:"changeSummary,omitempty"`

	// refreshing has by URN the place in Steps of each refresh.
	refreshing map[string]int
}

type digestStep struct {
	Op             task.Op                 `json:"op"`
	URN            string                  `json:"urn"`
	Provider       string                  `json:"provider,omitempty"`
	OldState       *storedState            `json:"oldState,omitempty"`
	NewState       *storedState            `json:"newState,omitempty"`
	DiffReasons    []string                `json:"diffReasons,omitempty"`
	ReplaceReasons []string                `json:"replaceReasons,omitempty"`
	DetailedDiff   map[string]propertyDiff `json:"detailedDiff"`
}

type propertyDiff struct {
	Kind  string `json:"kind"`
	Input bool   `json:"inputDiff"`
}

// storedState is a resource in the form of `pulumi stack export`.
type storedState struct {
	record.Resource
	Kind    string              `json:"type"`
	Delete  bool                `json:"delete,omitempty"`
	ByInput map[string][]string `json:"propertyDependencies,omitempty"`
}

func (d *digest) add(e *task.Event, o Options) {
	u := e.Subject().URN
	switch {
	case e.Found == task.OpUpdate, e.Found == task.OpDelete:
		d.Steps[d.refreshing[u]] = digestStepOf(e, o)
	case e.Moment != task.Began:
	case e.Op == task.OpSame && !o.ShowSames && !urn.IsRoot(u) && (e.Old == nil || e.Old.Protect == e.New.Protect):
	case e.Op != task.OpRefresh && !e.Op.Logical() && !o.ShowReplacements:
	default:
		if e.Op == task.OpRefresh {
			d.refreshing[u] = len(d.Steps)
		}
		d.Steps = append(d.Steps, digestStepOf(e, o))
	}
}

func digestStepOf(e *task.Event, o Options) digestStep {
	m := metadataOf(e)
	step := digestStep{Op: m.Op, URN: m.URN, Provider: m.Provider, DiffReasons: m.Diffs, ReplaceReasons: m.Keys,
		OldState: storedStateOf(e.Old, o), NewState: storedStateOf(e.New, o)}
	if m.DetailedDiff != nil {
		step.DetailedDiff = map[string]propertyDiff{}
	}
	for path, d := range m.DetailedDiff {
		step.DetailedDiff[path] = propertyDiff(d)
	}
	return step
}

func storedStateOf(r *record.Resource, o Options) *storedState {
	if r == nil {
		return nil
	}
	s := &storedState{Resource: *r, Kind: r.Type(), Delete: r.Replaced != "", ByInput: map[string][]string{}}
	s.Inputs = forJSON(value.HideAll(r.Inputs))
	s.Outputs = forJSON(value.HideAll(r.Outputs))
	if o.HideOutputs && urn.IsRoot(r.URN) {
		s.Outputs = nil
	}
	for _, p := range r.Sources {
		s.ByInput[p.Name] = p.URNs
	}
	return s
}

func (d *digest) write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "    ")
	return encoder.Encode(d)
}
