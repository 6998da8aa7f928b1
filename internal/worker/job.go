package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/telemetry"
	"github.com/flotilla-iac/flotilla/internal/worker/attempts"
)

// job is a task that runs. Only the worker's loop touches it.
type job struct {
	// interrupt tells the job to wind up, and cancel gives it up.
	interrupt, cancel context.CancelFunc
	// asks holds the channels that wait for a session's answers.
	asks map[int]chan []byte
}

func (w *Worker) start(start attempts.Start) {
	s := w.sites[start.Run]
	if s == nil {
		s = newSite(w, start.Run, start.Seat.Log)
		w.sites[start.Run] = s
	}
	s.workspace.SetOwner(start.Owner)
	s.relay.setOwner(start.Owner)
	ref := attempts.Ref{Run: start.Run, Attempt: start.Task.Attempt}
	ctx, cancel := context.WithCancel(w.ctx)
	interrupted, interrupt := context.WithCancel(context.Background())
	j := &job{interrupt: interrupt, cancel: cancel}
	if start.Task.Effect == engine.Session {
		j.asks = map[int]chan []byte{}
	}
	w.running[ref] = j
	id := w.info.ID
	w.spawn(func() {
		defer cancel()
		ctx, span := telemetry.StartTask(ctx, start.Task.Trace, start.Task.Address, string(start.Task.Action), id)
		done := w.run(ctx, interrupted, s, ref, start)
		// A run ends with its last result, and the user stops listening.
		s.relay.flush()
		span.End(done.Result.Status != engine.OK)
		w.inbox.Put(func(now time.Time) {
			delete(w.running, ref)
			w.agenda.Finished(now, ref.Run, done)
		})
	})
}

// spawn runs a job on a goroutine that has just ended one, if there is any: growing
// a new goroutine's stack costs as much as a quick call does.
func (w *Worker) spawn(job func()) {
	select {
	case w.spare <- job:
		return
	default:
	}
	w.jobs.Go(func() {
		for {
			job()
			select {
			case job = <-w.spare:
			case <-time.After(time.Second):
				return
			case <-w.ctx.Done():
				return
			}
		}
	})
}

func (w *Worker) run(ctx, interrupted context.Context, s *site, ref attempts.Ref, start attempts.Start) (done messages.Done) {
	done.Attempt = ref.Attempt
	// A bug in one executor must not take other runs' calls down with it.
	defer func() {
		if p := recover(); p != nil {
			w.cfg.Log.Error("an executor panicked", "run", ref.Run, "stack", string(debug.Stack()))
			done.Result = engine.Result{Status: engine.Unknown, Diags: diag.Errorf("Internal error in a worker", "%v\n\n%s", p, debug.Stack())}
		}
	}()
	seat, err := w.prepare(ctx, interrupted, s, start)
	if err != nil {
		done.Result = engine.Result{Status: engine.Failed, Diags: diag.FromError(err)}
		if ctx.Err() != nil || interrupted.Err() != nil {
			done.Result.Status = engine.NotStarted
		}
		return done
	}
	defer w.seats.leave(seat)
	if start.Task.Paced {
		w.inbox.Put(func(time.Time) { w.agenda.Began(ref) })
	}
	done.Started = time.Now()
	done.Result = seat.Run(ctx, engine.Job{
		Payload:   start.Task.Payload,
		Unsure:    start.Task.Unsure,
		Interrupt: interrupted,
		Log:       func(line string) { w.inbox.Put(func(time.Time) { w.agenda.Log(ref, line) }) },
		Ask:       func(askCtx context.Context, ask []byte) ([]byte, error) { return w.ask(askCtx, ctx, ref, ask) },
	})
	done.Took = time.Since(done.Started)
	return done
}

// prepare gets a task its files and its seat. Nothing has been started yet, so an
// interrupt ends the wait.
func (w *Worker) prepare(ctx, interrupted context.Context, s *site, start attempts.Start) (*seat, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(interrupted, cancel)()
	if err := s.workspace.Sync(ctx, start.Files); err != nil {
		return nil, err
	}
	if err := s.workspace.Check(ctx, start.Task.Paths); err != nil {
		return nil, err
	}
	return w.seats.acquire(ctx, s, start.Seat, start.Task.Effect == engine.Session)
}

var errSessionOver = errors.New("the run no longer listens to this program")

func (w *Worker) ask(ctx, session context.Context, ref attempts.Ref, data []byte) ([]byte, error) {
	answer := make(chan []byte, 1)
	w.inbox.Put(func(time.Time) {
		if seq, ok := w.agenda.Ask(ref, data); ok {
			w.running[ref].asks[seq] = answer
		} else {
			close(answer)
		}
	})
	select {
	case reply, ok := <-answer:
		if !ok {
			return nil, errSessionOver
		}
		return reply, nil
	case <-session.Done():
		return nil, errSessionOver
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the coordinator: %w", ctx.Err())
	}
}
