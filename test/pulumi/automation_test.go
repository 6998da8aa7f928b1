//go:build realtools

package pulumi

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/flotilla-iac/flotilla/test/harness"
)

var recordAutomation = flag.Bool("record", false, "write what the Automation API gets from Pulumi's own CLI to testdata/automation")

var goAutomation = harness.Program{Name: "gosdk/automation", Package: harness.PulumiScript + "/automation"}

// driving says which program drives which CLI.
type driving struct{ language, kind, engine string }

// eachDriving runs a test for the first of the drivings, and in the long form for all.
func eachDriving(t *testing.T, engines []string, test func(*testing.T, driving)) {
	first := true
	for _, engine := range engines {
		for _, language := range []string{"go", "node"} {
			for _, kind := range []string{"inline", "local"} {
				always := first
				first = false
				t.Run(engine+"/"+language+"/"+kind, func(t *testing.T) {
					if !always {
						onlyInTheWhole(t)
					}
					t.Parallel()
					test(t, driving{language, kind, engine})
				})
			}
		}
	}
}

// named returns a folder in which a program has other names.
func named(t *testing.T, program harness.Program, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		if err := os.Symlink(harness.Binary(t, program), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// nodeForPulumi lets Pulumi's CLI run a Node program through ./gohost.
const nodeForPulumi = `#!/bin/sh
exec node node_modules/@pulumi/pulumi/cmd/run --monitor "$PULUMI_MONITOR" --engine "$PULUMI_ENGINE" --organization organization \
  --project demo --stack "$PULUMI_STACK" --pwd "$PWD" --parallel 64 $([ "$PULUMI_DRY_RUN" = true ] && echo --dry-run) .
`

// drive runs a scenario of the drivers in testdata, and returns what they wrote.
func (d driving) drive(t *testing.T, scenario string) string {
	c := newCloud(t)
	backend := harness.UserDir(t)
	var path []string
	if d.engine == "pulumi" {
		path = []string{harness.Tool(t, "pulumi/bin"), named(t, harness.PulumiGoHost, "pulumi-language-go", "pulumi-language-nodejs")}
	} else {
		path = []string{named(t, harness.Flotilla, "pulumi")}
	}
	path = append(path, filepath.Dir(harness.Binary(t, harness.ToyProvider)), os.Getenv("PATH"))
	account := c.env()
	if d.engine == "fleet" {
		account = harness.StartFleet(t, harness.FleetOptions{Workers: 2, Env: []string{c.env()}}).Env()
	}
	nowhere := "http://" + harness.FreeAddr(t)
	p := harness.NewProject(t, "", account, "PATH="+strings.Join(path, string(os.PathListSeparator)),
		"PULUMI_BACKEND_URL=file://"+backend, "PULUMI_CONFIG_PASSPHRASE=correct horse",
		"HTTPS_PROXY="+nowhere, "HTTP_PROXY="+nowhere, "NO_PROXY=127.0.0.1,localhost", "no_proxy=127.0.0.1,localhost", "TMPDIR="+harness.UserDir(t))

	command := []string{"node", "driver.js"}
	runtime := "{name: nodejs, options: {typescript: false, binary: ./run}}"
	if d.language == "go" {
		command = []string{harness.Binary(t, goAutomation)}
		runtime = fmt.Sprintf("{name: go, options: {binary: %q}}", command[0])
	} else {
		linkSDK(t, newestSDK, p.Dir)
		p.Write("driver.js", string(must(os.ReadFile("testdata/automation/driver.js"))))
		p.Write("index.js", string(must(os.ReadFile("testdata/automation/program.js"))))
		p.Write("run", nodeForPulumi)
	}
	p.Write("Pulumi.yaml", "name: demo\nruntime: "+runtime+"\n")
	command = append(command, scenario, d.kind, c.dir, backend)
	out := harness.Start(t, p.Dir, p.Env, command[0], command[1:]...).WaitUpTo(10 * time.Minute).OK().Stdout
	if left := c.objects(); len(left) > 0 {
		t.Errorf("the cloud still has %v", left)
	}
	return out
}

// TestAutomationAPI holds every result and event of a stack's life against a recording
// of Pulumi's own CLI. The long form first holds that CLI against it again.
func TestAutomationAPI(t *testing.T) {
	eachDriving(t, []string{"embedded", "fleet", "pulumi"}, func(t *testing.T, d driving) {
		lines, failures := transcript(t, strings.ReplaceAll(d.drive(t, "life"), "auto."+d.kind, "auto.KIND"))
		got := []byte(strings.Join(lines, "\n") + "\n")
		file := filepath.Join("testdata", "automation", d.language+".txt")
		if *recordAutomation && d.engine == "pulumi" && d.kind == "inline" {
			if err := os.WriteFile(file, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if changes := diff.Diff(file, must(os.ReadFile(file)), d.engine, got); changes != nil {
			t.Errorf("%s\nThe errors were:\n%s", changes, failures)
		}
	})
}

func TestTenStacksAtOnce(t *testing.T) {
	onlyInTheWhole(t)
	eachDriving(t, []string{"embedded", "fleet"}, func(t *testing.T, d driving) {
		var line struct {
			Result []string
			Text   string
		}
		out := d.drive(t, "ten")
		if err := json.Unmarshal([]byte(out), &line); err != nil || len(line.Result) != 10 {
			t.Fatalf("%v: %s", err, out)
		}
		for i, site := range line.Result {
			if want := fmt.Sprintf("s%d-site-1", i); site != want {
				t.Errorf("a stack has the output %s, want %s", site, want)
			}
		}
	})
}

// transcript gives a driver's steps as lines to compare, and apart from them the words of their errors.
func transcript(t *testing.T, out string) (lines []string, failures string) {
	for text := range strings.Lines(out) {
		var step struct {
			Step, Error, Text string
			Result            any
			Events            []map[string]json.RawMessage
		}
		if err := json.Unmarshal([]byte(text), &step); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
		lines = append(lines, strings.TrimSpace("== "+step.Step+" "+step.Error))
		lines = append(lines, flatten("result", step.Result)...)
		lines = append(lines, eventKinds(step.Events)...)
		if step.Error != "" {
			failures += "== " + step.Step + "\n" + step.Text + "\n"
		}
	}
	return lines, failures
}

// varying are the fields whose values belong to one run or one machine. Only their presence counts.
var varying = []string{"startTime", "endTime", "lastUpdate", "created", "modified", "user", "url"}

// unrecorded are the fields that tell of the engine's own build, of what only Pulumi Cloud offers, or of where in the program a resource was declared.
var unrecorded = []string{"sourcePosition", "stackTrace", "pulumi.version", "pulumi.os", "pulumi.arch", "pulumi:runtime",
	"flotilla.version", "stack.environments", "updatePlan"}

// flatten gives a line for each value in a result.
func flatten(path string, v any) (lines []string) {
	switch v := v.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			switch {
			case slices.Contains(unrecorded, key) || strings.HasPrefix(key, "pulumi.flag.") || strings.HasPrefix(key, "pulumi.env."):
			case slices.Contains([]string{"config", "all", "hidden", "one", "inputs", "outputs"}, key) && !isList(v[key]):
				lines = append(lines, path+"."+key+" = "+string(must(json.Marshal(v[key]))))
			case slices.Contains(varying, key) && v[key] != nil:
				lines = append(lines, path+"."+key+" is given")
			default:
				lines = append(lines, flatten(path+"."+key, v[key])...)
			}
		}
	case []any:
		for i, element := range v {
			// Resources that do not depend on each other are stored in any order, and so are dependencies.
			resource, _ := element.(map[string]any)
			if urn, ok := resource["urn"].(string); ok {
				lines = append(lines, flatten(urn[strings.LastIndex(urn, "::")+2:], element)...)
				slices.Sort(lines)
			} else if strings.Contains(strings.ToLower(path), "dependencies") {
				lines = append(lines, flatten(path, element)...)
			} else {
				lines = append(lines, flatten(fmt.Sprintf("%s[%d]", path, i), element)...)
			}
		}
	default:
		lines = append(lines, providerIDs.ReplaceAllString(fmt.Sprintf("%s = %v", path, v), "ID"))
	}
	return lines
}

func isList(v any) bool {
	_, ok := v.([]any)
	return ok
}

var providerIDs = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// eventKinds gives each distinct kind of event, with what it is about.
func eventKinds(events []map[string]json.RawMessage) (lines []string) {
	for i, event := range events {
		for kind, body := range event {
			var e struct {
				Metadata struct {
					Op, URN     string
					Diffs, Keys []string
				}
				Planning          bool
				Severity, Message string
				ResourceChanges   map[string]int
			}
			if !strings.HasSuffix(kind, "Event") || json.Unmarshal(body, &e) != nil || e.Severity == "debug" {
				continue
			}
			// Pulumi warns of the way in which this test offers its plugins.
			if strings.Contains(e.Message, "from $PATH") {
				continue
			}
			about := fmt.Sprint(e.Severity, e.Metadata.Op, " ", e.Metadata.URN[strings.LastIndex(e.Metadata.URN, ":")+1:])
			if e.Metadata.Op != "" {
				about += fmt.Sprintf(" diffs=%v keys=%v planning=%v", e.Metadata.Diffs, e.Metadata.Keys, e.Planning)
			}
			if e.ResourceChanges != nil {
				about = fmt.Sprint(e.ResourceChanges)
			}
			if i == len(events)-1 {
				about += "(last)"
			}
			lines = append(lines, strings.TrimSpace("event "+kind+" "+strings.TrimSpace(about)))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
