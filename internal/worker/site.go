package worker

import (
	"context"
	"fmt"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/worker/batch"
)

// site is one run's folder and executors on this worker.
type site struct {
	worker    *Worker
	run       string
	workspace *files.Copy
	// ctx ends when the site is closed.
	ctx    context.Context
	cancel context.CancelFunc

	mu        sync.Mutex
	executors map[string]engine.Executor
}

func newSite(w *Worker, run string) *site {
	s := &site{worker: w, run: run, executors: map[string]engine.Executor{}}
	s.workspace = files.NewCopy(w.cfg.Bus, run, w.cfg.LocalDir)
	s.ctx, s.cancel = context.WithCancel(w.ctx)
	return s
}

func (s *site) open(spec messages.Seat) (engine.Seat, error) {
	executor, err := s.executor(spec.Kind)
	if err != nil {
		return nil, err
	}
	return executor.Open(s.ctx, spec.Spec)
}

func (s *site) executor(kind string) (engine.Executor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.executors[kind] == nil {
		cfg := s.worker.cfg
		makeExecutor := cfg.Executors[kind]
		if kind == messages.BatchKind {
			makeExecutor = batch.New
		}
		if makeExecutor == nil {
			return nil, fmt.Errorf("worker %s has no executor for %q; it may be of an older release", cfg.Bus.Self().ID, kind)
		}
		s.executors[kind] = makeExecutor(engine.Site{Dir: s.workspace.Dir(), Local: cfg.LocalDir != "", CacheDir: cfg.CacheDir, Env: cfg.Env})
	}
	return s.executors[kind], nil
}

// close is called when none of the run's jobs is left.
func (s *site) close() {
	s.cancel()
	s.worker.seats.closeSite(s)
	for _, executor := range s.executors {
		executor.Close()
	}
	if err := s.workspace.Remove(); err != nil {
		s.worker.cfg.Log.Warn("a workspace was left behind", "run", s.run, "error", err)
	}
}
