package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// keptInEtcd is the most of a workspace that is saved with its run. The rest is
// only in the cache.
const keptInEtcd = 32 << 20

const manifestName = "workspace"

// Saver keeps values for a run's later owners.
type Saver interface {
	Save(ctx context.Context, name string, value []byte) error
	Saved(ctx context.Context, name string) ([]byte, error)
}

// Relay is a run's workspace on its owner. It never touches the owner's disk. It
// implements engine.Files, and is safe for concurrent use.
type Relay struct {
	// Ctx ends with the owner's hold on the run.
	Ctx    context.Context
	Bus    *rpc.Conn
	Run    string
	Client wire.Peer
	// Present reports whether the CLI is still there.
	Present func() bool
	Saver   Saver
	Cache   *Cache

	changes atomic.Uint32

	mu       sync.Mutex
	manifest *Manifest
	// scanned is the count of changes that the manifest includes.
	scanned uint32

	paths namedPaths
}

var errGone = errors.New("the flotilla command that started the run has ended")

// Touch says that a call on the user's machine may have changed files.
func (r *Relay) Touch() { r.changes.Add(1) }

// Version grows with every Touch.
func (r *Relay) Version() uint32 { return r.changes.Load() }

func (r *Relay) askClient(op, name string) (resp Response, err error) {
	err = r.Ask(Request{Run: r.Run, Op: op, Name: name}, &resp)
	return resp, err
}

// Ask makes a request of the run's CLI, for as long as it is there.
func (r *Relay) Ask(request rpc.Body, reply any) error {
	patience := 2 * time.Second
	err := retry.Rule{If: retry.On(rpc.ErrUnreachable), Pause: 100 * time.Millisecond}.Do(r.Ctx, func() error {
		if !r.Present() {
			return errGone
		}
		err := r.Bus.Request(r.Ctx, r.Client, request, reply, patience)
		patience = min(2*patience, time.Minute)
		return err
	})
	if errors.Is(err, rpc.ErrUnreachable) {
		return errGone
	}
	return err
}

// Serve answers a worker's Request.
func (r *Relay) Serve(req Request) (resp Response, err error) {
	switch req.Op {
	case opManifest:
		resp.Manifest, err = r.current()
	case opPack:
		resp.Data, err = r.pack(req.Name)
	case opExamine:
		resp.Verdicts, err = r.examine(req.Paths)
	default:
		err = fmt.Errorf("a worker may not ask for %q", req.Op)
	}
	return resp, err
}

func (r *Relay) current() (*Manifest, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	version := r.Version()
	if r.manifest != nil && r.scanned == version && int64(r.manifest.Wanted) >= r.paths.wanted.Load() {
		return r.manifest, nil
	}
	resp, err := r.askClient(opManifest, "")
	switch {
	case err == nil && resp.Manifest != nil:
		r.manifest = resp.Manifest
	case !errors.Is(err, errGone):
		return nil, errors.Join(err, errors.New("the workspace was not sent"))
	case r.manifest == nil:
		saved, err := r.Saver.Saved(r.Ctx, manifestName)
		if err != nil || saved == nil {
			return nil, errors.Join(errGone, err)
		}
		if err := wire.Unmarshal(saved, &r.manifest); err != nil {
			return nil, err
		}
	}
	r.scanned = version
	return r.manifest, nil
}

// pack returns a pack of the present manifest: the cache is shared by all runs.
func (r *Relay) pack(hash string) ([]byte, error) {
	m, err := r.current()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(m.Packs, func(p Pack) bool { return p.Hash == hash }) {
		return nil, errChanged
	}
	resp, err := r.askClient(opPack, hash)
	if errors.Is(err, fs.ErrNotExist) {
		r.Touch()
	}
	if !errors.Is(err, errGone) {
		return resp.Data, err
	}
	data, err := r.Saver.Saved(r.Ctx, "pack-"+hash)
	if err == nil && hashOf(data) != hash {
		if data = r.Cache.get(r.Ctx, hash); hashOf(data) != hash {
			return nil, fmt.Errorf("%w, and NATS no longer has its workspace; run the command again", errGone)
		}
	}
	return data, err
}

// Keep stores the workspace as it is now, so that the run can go on without the
// CLI. It reports whether all of it could be stored.
func (r *Relay) Keep() (whole bool, err error) {
	// While approval was waited for, a file that a provider reads, such as its token, may have been renewed.
	r.Touch()
	m, err := r.current()
	if err != nil {
		return false, err
	}
	whole, room := true, int64(keptInEtcd)
	for _, p := range m.Packs {
		var size int64
		for _, f := range p.Files {
			size += f.Size
		}
		if size > room && r.Cache.has(r.Ctx, p.Hash) {
			continue
		}
		data, err := r.pack(p.Hash)
		if err == nil && size <= room {
			room -= size
			err = r.Saver.Save(r.Ctx, "pack-"+p.Hash, data)
		} else if err == nil {
			whole = r.Cache.put(r.Ctx, p.Hash, data) && whole
		}
		if err != nil {
			return false, err
		}
	}
	encoded, err := wire.Marshal(m)
	if err != nil {
		return false, err
	}
	if err := r.keepVerdicts(); err != nil {
		return false, err
	}
	return whole, r.Saver.Save(r.Ctx, manifestName, encoded)
}

// ReadFile implements engine.Files.
func (r *Relay) ReadFile(name string) ([]byte, error) {
	resp, err := r.read(opRead, name)
	return resp.Data, err
}

// Stat implements engine.Files.
func (r *Relay) Stat(name string) (engine.FileKind, error) {
	resp, err := r.read(opStat, name)
	return resp.FileKind, err
}

// List implements engine.Files.
func (r *Relay) List(dir string) ([]string, error) {
	resp, err := r.read(opList, dir)
	return resp.Paths, err
}

func (r *Relay) read(op, name string) (Response, error) {
	resp, err := r.askClient(op, name)
	if !errors.Is(err, errGone) {
		return resp, err
	}
	if !filepath.IsLocal(name) || strings.HasPrefix(name, "~") {
		return resp, fmt.Errorf("%s is outside the workspace, and %w", name, errGone)
	}
	m, err := r.current()
	if err != nil {
		return resp, err
	}
	name = path.Clean(filepath.ToSlash(name))
	found := name == "."
	for _, p := range m.Packs {
		for _, f := range p.Files {
			if f.Path == name && !f.Dir {
				return r.readKept(op, p, name)
			}
			if !filepath.IsLocal(f.Path) {
				continue
			}
			inside, ok := strings.CutPrefix("./"+f.Path, strings.TrimSuffix("./"+name, "/.")+"/")
			if found = found || ok || f.Path == name; ok && !f.Dir {
				resp.Paths = append(resp.Paths, inside)
			}
		}
	}
	switch {
	case !found:
		return resp, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
	case op == opRead:
		return resp, fmt.Errorf("%s is a directory", name)
	}
	slices.Sort(resp.Paths)
	resp.FileKind = engine.Directory
	return resp, nil
}

func (r *Relay) readKept(op string, p Pack, name string) (resp Response, err error) {
	if op != opRead {
		return resp, nil
	}
	data, err := r.pack(p.Hash)
	if err != nil {
		return resp, err
	}
	err = p.each(data, func(f File, content []byte) error {
		if f.Path == name {
			resp.Data = content
		}
		return nil
	})
	return resp, err
}
