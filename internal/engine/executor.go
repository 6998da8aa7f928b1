package engine

import (
	"context"
	"sync"
	"time"
)

// Executors maps each Provider.Kind to the maker of its Executor. A worker makes
// one Executor of a kind for each run that needs it.
type Executors map[string]func(Site) Executor

// Site is where a run's calls take place on one worker.
type Site struct {
	// Dir is the configuration's folder on the user's machine, and the run's copy
	// of the workspace elsewhere. Plugins run in it.
	Dir string
	// Local is true on the user's machine.
	Local bool
	// CacheDir outlives the run and is shared with other runs and processes.
	CacheDir string
	// Env is the environment for child processes, without the fleet's credentials.
	Env []string
	// Log is nil unless the user wants to read the providers' logs.
	Log *ProviderLog
	// Shared is nil unless Dir is one folder of an estate. It is then common to the
	// run's executors that have the same Env, for what need not be learnt in each folder.
	Shared *sync.Map
}

// Executor opens the seats of one run on one worker. It is used concurrently.
type Executor interface {
	// Open starts and configures a provider. ctx bounds only the opening. An error,
	// which may come from diag.List.Err, fails every call on the seat.
	Open(ctx context.Context, spec []byte) (Seat, error)
	// Close is called after the last seat is closed.
	Close()
}

// Seat is one configured provider process. It is used concurrently.
type Seat interface {
	// Run does one job. When ctx ends the user has aborted: Run returns within
	// AnswerTime, with Unknown if something with an effect has got no answer.
	Run(ctx context.Context, job Job) Result
	// Alive is false once the process has died; the worker then opens another seat.
	Alive() bool
	// Close ends the process and all its children.
	Close()
}

// Job is one attempt at a Call.
type Job struct {
	Payload []byte
	// Unsure says that an earlier attempt may have had an effect, so the object
	// must be read and planned again first.
	Unsure bool
	// Interrupt, if set, ends when the user stops the run. The job then starts
	// nothing new, tells what it has started to wind up, and waits for the answer.
	Interrupt context.Context
	// Log shows the user a line of output under the call's address.
	Log func(line string)
	// Ask, for a Session, sends a message to Call.OnAsk and blocks for the reply,
	// across takeovers. It may be used concurrently, until Run returns.
	Ask func(ctx context.Context, ask []byte) ([]byte, error)
}

// Progress is one event in the life of a call that has an Action.
type Progress struct {
	Stage   Stage  `msgpack:"stage"`
	Address string `msgpack:"address"`
	// Folder is that of the address's stack, in an estate.
	Folder string `msgpack:"folder,omitempty"`
	Action Action `msgpack:"action,omitempty"`
	// Text is what is waited for ("edge_gateway gw-1, 3 ahead"), the object's id,
	// the reason for a retry, or the line of output.
	Text string `msgpack:"text,omitempty"`
	// Took is the time of the call itself, without any waiting.
	Took time.Duration `msgpack:"took,omitempty"`
}

// Stage is the kind of a Progress event.
type Stage uint8

// The stages. A call may go from Waiting or Retrying straight to an end.
const (
	StageWaiting Stage = iota
	StageStarted
	StageOutput
	StageRetrying
	StageDone
	StageFailed
	StagePending
	StageSkipped
	// StageNotice is about the run as a whole, and has only Text.
	StageNotice
)
