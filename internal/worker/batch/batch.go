// Package batch runs a policy's batch adapter: one command that creates many
// objects and answers with their import ids.
package batch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// maxOutput is far above any list of ids.
const maxOutput = 16 << 20

// New returns the executor for messages.BatchKind.
func New(site engine.Site) engine.Executor { return adapter{site: site} }

// adapter is both the executor and its seats, since no process outlives a job.
type adapter struct {
	site    engine.Site
	command []string
}

func (a adapter) Open(_ context.Context, spec []byte) (engine.Seat, error) {
	if err := wire.Unmarshal(spec, &a.command); err != nil || len(a.command) == 0 {
		return nil, errors.Join(errors.New("the batch has no command"), err)
	}
	name := a.command[0]
	if strings.ContainsAny(name, `/\`) && !filepath.IsAbs(name) {
		name = filepath.Join(a.site.Dir, name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, diag.Errorf("Batch adapter not found", "The worker cannot run %q: %v. Put it on the workers' PATH, or in the configuration's folder.",
			a.command[0], errors.Unwrap(err)).Err()
	}
	a.command[0] = path
	return a, nil
}

func (adapter) Alive() bool { return true }
func (adapter) Close()      {}

type input struct {
	Type     string          `json:"type"`
	Key      string          `json:"key"`
	Provider json.RawMessage `json:"provider"`
	Items    []inputItem     `json:"items"`
}

type inputItem struct {
	Address string          `json:"address"`
	Values  json.RawMessage `json:"values"`
}

func (a adapter) Run(ctx context.Context, job engine.Job) engine.Result {
	var batch messages.BatchJob
	if err := wire.Unmarshal(job.Payload, &batch); err != nil {
		return engine.Result{Status: engine.Failed, Diags: diag.FromError(err)}
	}
	if len(batch.Items) == 0 {
		return engine.Result{}
	}
	in := input{Type: batch.Type, Key: batch.Key, Provider: batch.Provider}
	for _, item := range batch.Items {
		in.Items = append(in.Items, inputItem{Address: item.Address, Values: item.Values})
	}
	stdin, err := json.Marshal(in)
	var stdout cappedBuffer
	var stderr proc.Tail
	var p *proc.Process
	if err == nil {
		cmd := exec.Command(a.command[0], a.command[1:]...)
		cmd.Dir, cmd.Env = a.site.Dir, a.site.Env
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
		p, err = proc.Start(cmd)
	}
	if err != nil {
		return engine.Result{Status: engine.Failed, Diags: diag.Errorf("The batch adapter did not start", "%v", err)}
	}
	// An interrupt lets it finish, since one cut short would leave a whole batch pending.
	// After an abort it may still name what it knows it has made.
	defer context.AfterFunc(ctx, func() { p.Stop(engine.AnswerTime) })()
	exit := p.Wait()

	// What an adapter has said holds even if it then fails.
	var result engine.Result
	answers, unreadable := parse(stdout.data)
	hide := hider(batch, a.site.Env)
	for address, answer := range answers {
		answer.Error = hide.Replace(answer.Error)
		answers[address] = answer
	}
	result.Data, _ = wire.Marshal(answers) // strings always encode
	if err := errors.Join(exit, unreadable); err != nil {
		result.Status = engine.Unknown
		result.Diags = diag.Errorf("No answer from the batch adapter", "%s", strings.TrimSpace(
			fmt.Sprintf("%s: %s\n\n%s", filepath.Base(a.command[0]), strings.ReplaceAll(err.Error(), "\n", "; "), hide.Replace(stderr.String()))))
	}
	return result
}

// parse reads the adapter's output. An item with contradictory answers has none,
// and neither have items that were given one id between them.
func parse(stdout []byte) (messages.BatchAnswers, error) {
	var output struct {
		Items []struct{ Address, ID, Error string }
	}
	if err := json.Unmarshal(bytes.TrimPrefix(stdout, []byte("\ufeff")), &output); err != nil {
		return nil, fmt.Errorf("its output is not the JSON of the batch protocol (%w)", err)
	}
	addresses, ids := map[string]int{}, map[string]int{}
	for _, item := range output.Items {
		addresses[item.Address]++
		ids[item.ID]++
	}
	answers := messages.BatchAnswers{}
	for _, item := range output.Items {
		if addresses[item.Address] == 1 && (item.ID == "" || item.Error == "" && ids[item.ID] == 1) {
			answers[item.Address] = messages.BatchAnswer{ID: item.ID, Error: item.Error}
		}
	}
	return answers, nil
}

type cappedBuffer struct{ data []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p[:min(len(p), maxOutput-len(b.data))]...)
	return len(p), nil
}
