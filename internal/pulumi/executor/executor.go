// Package executor is the worker's side of Pulumi support: a seat for the
// program, and one for each provider process.
package executor

import (
	"context"
	"errors"
	"strings"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
)

// Executors returns the one kind of executor that Pulumi needs.
func Executors() engine.Executors {
	return engine.Executors{task.Language: func(site engine.Site) engine.Executor {
		return &executor{launcher: launch.New(site), onUsersMachine: site.Local}
	}}
}

type executor struct {
	launcher       *launch.Launcher
	onUsersMachine bool
	// sessions has the keys of the sessions that are open on this worker.
	sessions sync.Map
}

func (e *executor) Close() { e.launcher.Close() }

func (e *executor) Open(ctx context.Context, data []byte) (engine.Seat, error) {
	spec, err := task.Decode[task.Spec](data)
	if err != nil {
		return nil, err
	}
	if spec.Provider == nil {
		return &programSeat{e, spec}, nil
	}
	return e.openProvider(ctx, spec)
}

// answer makes the result of a job that changes nothing.
func answer(summary string, data []byte, err error) engine.Result {
	if err != nil {
		return engine.Result{Status: engine.Failed, Diags: diag.Errorf(summary, "%v", err)}
	}
	return engine.Result{Data: data}
}

// unknownJob is for a job from a later release.
func unknownJob(err error) engine.Result {
	return answer("The worker cannot run this call", nil, errors.Join(err, errors.New("is it older than the coordinator?")))
}

// callback runs a transform or a hook. Its server listens on loopback, in the process
// behind a session, and so can be reached only from that session's worker.
func (e *executor) callback(ctx context.Context, job *task.CallbackJob) engine.Result {
	const summary = "A transform or hook failed"
	if _, here := e.sessions.Load(job.Session); !here {
		return answer(summary, nil, errors.New("the code that registered it has ended, or runs on another worker; "+
			"a provider whose components register transforms or hooks needs `processes = 1` or a pool of one worker"))
	}
	conn, err := launch.Dial(job.Target)
	if err != nil {
		return answer(summary, nil, err)
	}
	defer conn.Close()
	resp, err := pulumirpc.NewCallbacksClient(conn).Invoke(ctx, &pulumirpc.CallbackInvokeRequest{Token: job.Token, Request: job.Request})
	return answer(summary, resp.GetResponse(), err)
}

// redacted hides secrets in what a result tells the user.
func redacted(r engine.Result, redact func(string) string) engine.Result {
	for i, d := range r.Diags {
		r.Diags[i].Summary, r.Diags[i].Detail = redact(d.Summary), redact(d.Detail)
	}
	r.ID = redact(r.ID)
	return r
}

func logLine(req *pulumirpc.LogRequest) string {
	switch message := strings.TrimRight(req.Message, "\n"); req.Severity {
	case pulumirpc.LogSeverity_WARNING:
		return "warning: " + message
	case pulumirpc.LogSeverity_ERROR:
		return "error: " + message
	default:
		return message
	}
}

// lines passes a text on one line at a time.
func lines(log func(string), text string) {
	for line := range strings.SplitSeq(text, "\n") {
		log(line)
	}
}
