package worker

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/policy/shell"
	"github.com/flotilla-iac/flotilla/internal/worker/batch"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// site is one run's folder and executors on this worker.
type site struct {
	worker    *Worker
	run       string
	workspace *files.Copy
	// ctx ends when the site is closed.
	ctx    context.Context
	cancel context.CancelFunc
	// log is engine.Site.Log, and relay takes its lines unless the user is in this process.
	log   *engine.ProviderLog
	relay *logRelay

	mu        sync.Mutex
	executors map[string]engine.Executor
	// shared holds the engine.Site.Shared of each grant.
	shared map[string]*sync.Map
}

func newSite(w *Worker, run string, wish *engine.LogWish) *site {
	s := &site{worker: w, run: run, executors: map[string]engine.Executor{}, shared: map[string]*sync.Map{}}
	s.workspace = files.NewCopy(w.cfg.Bus, run, w.cfg.LocalDir)
	s.ctx, s.cancel = context.WithCancel(w.ctx)
	if wish != nil {
		s.log = &engine.ProviderLog{LogWish: *wish, Write: w.cfg.WriteLog}
	}
	if wish != nil && w.cfg.WriteLog == nil {
		s.relay = &logRelay{ctx: s.ctx, bus: w.cfg.Bus, run: run}
		s.log.Write = s.relay.write
	}
	return s
}

func (s *site) open(seat messages.Seat) (engine.Seat, error) {
	wanted := messages.Granted{Kind: seat.Kind, Spec: seat.Spec}
	if seat.Kind == messages.GrantKind || seat.Kind == messages.FolderKind {
		if err := wire.Unmarshal(seat.Spec, &wanted); err != nil {
			return nil, err
		}
	}
	if wanted.Kind == engine.PathsKind {
		return idleSeat{}, nil
	}
	executor, err := s.executor(wanted.Kind, wanted.Folder, wanted.Grant)
	if err != nil {
		return nil, err
	}
	return executor.Open(s.ctx, wanted.Spec)
}

// idleSeat serves calls that are done once their paths have been checked.
type idleSeat struct{}

func (idleSeat) Run(context.Context, engine.Job) engine.Result { return engine.Result{} }
func (idleSeat) Alive() bool                                   { return true }
func (idleSeat) Close()                                        {}

// executor gives each folder and each grant of variables an executor of its own, so that no
// process is shared between providers that were granted different things.
func (s *site) executor(kind, folder string, grant []byte) (engine.Executor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := fmt.Sprintf("%s %q %s", kind, folder, grant)
	if executor := s.executors[key]; executor != nil {
		return executor, nil
	}
	cfg := s.worker.cfg
	makeExecutor := cfg.Executors[kind]
	if kind == messages.BatchKind {
		makeExecutor = batch.New
	}
	if makeExecutor == nil {
		return nil, fmt.Errorf("worker %s has no executor for %q; it may be of an older release", cfg.Bus.Self().ID, kind)
	}
	environ, err := s.environment(grant)
	if err != nil {
		return nil, err
	}
	place := engine.Site{Dir: s.workspace.Dir(), Local: cfg.LocalDir != "", CacheDir: cfg.CacheDir, Env: environ, Log: s.log}
	if folder != "" {
		if !filepath.IsLocal(folder) {
			return nil, fmt.Errorf("the folder %q is not within the run's", folder)
		}
		place.Dir = filepath.Join(place.Dir, folder)
		place.Shared = cmp.Or(s.shared[string(grant)], new(sync.Map))
		s.shared[string(grant)] = place.Shared
	}
	s.executors[key] = makeExecutor(place)
	return s.executors[key], nil
}

func (s *site) environment(encoded []byte) ([]string, error) {
	if encoded == nil {
		return s.worker.cfg.Env, nil
	}
	var grant shell.Grant
	if err := wire.Unmarshal(encoded, &grant); err != nil {
		return nil, err
	}
	folder, err := s.workspace.Private()
	if err != nil {
		return nil, err
	}
	return grant.Apply(s.worker.cfg.Env, folder)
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
