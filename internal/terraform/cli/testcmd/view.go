package testcmd

import (
	"encoding/json"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonplan"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/jsonstream"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// view shows results to a person, unless the UI is diverted, and as OpenTofu's JSON messages if it has a stream.
type view struct {
	ui     *terminal.UI
	stream *jsonstream.Stream
	render render.Options
}

type fields = map[string]any

// origin is the file, and perhaps the run block, that a message is about.
type origin struct{ file, run string }

func (o origin) String() string { return o.file + "/" + o.run }

func (o origin) fields() fields {
	f := fields{}
	if o.file != "" {
		f["@testfile"] = o.file
	}
	if o.run != "" {
		f["@testrun"] = o.run
	}
	return f
}

// send writes a message whose body is under the name of its type.
func (v view) send(where origin, kind, text string, body any) {
	if v.stream == nil {
		return
	}
	f := where.fields()
	f[kind] = body
	if kind == "test_cleanup" {
		f["@level"] = "error"
	}
	v.stream.Send(kind, text, f)
}

func (v view) say(format string, args ...any) {
	if !v.ui.Diverted() {
		v.ui.Printf(format, args...)
	}
}

func (s status) String() string { return [...]string{"skip", "pass", "fail", "error"}[s] }

// word does not tell an error from a failure.
func (s status) word() string { return min(s, failed).String() }

func (v view) coloured(s status, text string) string {
	style := v.ui.Style()
	return [...]func(string) string{style.Faint, style.Green, style.Red, style.Red}[s](text)
}

func (v view) abstract(files []*config.TestFile) {
	names := map[string][]string{}
	runs := 0
	for _, file := range files {
		names[file.Name] = nil
		for _, run := range file.Runs {
			names[file.Name] = append(names[file.Name], run.Name)
			runs++
		}
	}
	v.send(origin{}, "test_abstract", "Found "+command.Count(len(files), "file")+" and "+command.Count(runs, "run block"), names)
}

func (v view) file(name string, s status, results []*result) {
	v.send(origin{file: name}, "test_file", name+"... "+s.word(), fields{"path": name, "status": s.String()})
	v.say("%s... "+v.coloured(s, s.word())+"\n", name)
	for _, r := range results {
		where := origin{name, r.run.Name}
		v.send(where, "test_run", fmt.Sprintf("  %q... %s", where.run, r.status.word()), fields{"path": name, "run": where.run, "status": r.status.String()})
		v.say("  run %q... "+v.coloured(r.status, r.status.word())+"\n", where.run)
		if err := v.verbose(where, r); err != nil {
			r.diags = append(r.diags, diag.Warningf("Failed to print verbose output", "%v", err)...)
		}
		v.diagnostics(where, r.diags)
	}
}

func (v view) verbose(where origin, r *result) error {
	if !r.verbose {
		return nil
	}
	what := "state"
	show := func() error { return render.State(v.ui.Out(), r.state, r.plan.Schemas, v.render) }
	describe := func() ([]byte, error) { return jsonplan.State(r.state, r.plan.Schemas) }
	if r.run.PlanOnly {
		what = "plan"
		show = func() error { return render.Plan(v.ui.Out(), r.plan, v.render) }
		describe = func() ([]byte, error) { return jsonplan.Plan(r.plan, r.set.root) }
	}
	if v.stream != nil {
		document, err := describe()
		if err != nil {
			return err
		}
		v.send(where, "test_"+what, "-verbose flag enabled, printing "+what, json.RawMessage(document))
	}
	if v.ui.Diverted() {
		return nil
	}
	return show()
}

func (v view) diagnostics(where origin, list diag.List) {
	if v.ui.Diverted() {
		v.stream.DiagnosticsWith(list, where.fields())
	} else {
		v.ui.Diagnostics(list)
	}
}

// leftOver names the objects that were not destroyed.
func (v view) leftOver(where origin, state *tfstate.State, file string) {
	type resource struct {
		Instance string `json:"instance"`
		Deposed  string `json:"deposed_key,omitempty"`
	}
	var resources []resource
	names := ""
	for _, o := range state.Objects {
		if isManaged(o) {
			resources = append(resources, resource{o.Address.String(), o.Deposed})
			names += fmt.Sprintf("\n  - %s", o)
		}
	}
	for _, p := range state.Pending {
		resources = append(resources, resource{Instance: p.Address})
		names += fmt.Sprintf("\n  - %s (pending: it may exist)", p.Address)
	}
	text := fmt.Sprintf("Flotilla left these resources after executing %s. Their state is in %s, and they need to be cleaned up manually:", where, file)
	v.send(where, "test_cleanup", text, fields{"failed_resources": resources, "state_file": file})
	if !v.ui.Diverted() {
		v.ui.Noticef("\n%s%s", text, names)
	}
}

func (v view) conclusion(t tally) {
	verdict := "Success!"
	if t.status() != passed {
		verdict = "Failure!"
	}
	counts := fmt.Sprintf(" %d passed, %d failed", t[passed], t[failed]+t[errored])
	if t[skipped] > 0 {
		counts += fmt.Sprintf(", %d skipped", t[skipped])
	}
	v.say("\n"+v.coloured(t.status(), verdict)+"%s.\n", counts)
	v.send(origin{}, "test_summary", verdict+counts+".",
		fields{"status": t.status().String(), "passed": t[passed], "failed": t[failed], "errored": t[errored], "skipped": t[skipped]})
}
