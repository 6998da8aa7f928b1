package files

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const verdictsName = "verdicts"

// namedPaths is what a Relay knows of the paths in its run's calls.
type namedPaths struct {
	// wanted is the highest Verdict.Wanted.
	wanted atomic.Int64

	mu sync.Mutex
	// named holds the only paths that a worker may ask about, and fresh those of
	// them that the CLI has not seen.
	named map[string]engine.Path
	fresh []engine.Path

	// asking is held while the CLI is asked, and guards the rest.
	asking   sync.Mutex
	verdicts map[string]Verdict
	// checked gives the Relay's Version at which each verdict was given.
	checked map[string]uint32
	// restored says that the verdicts which were stored with the run have been read.
	restored bool
}

// Name lets workers ask about paths. It does not block.
func (r *Relay) Name(paths []engine.Path) {
	n := &r.paths
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.named == nil {
		n.named = map[string]engine.Path{}
	}
	for _, p := range paths {
		known, ok := n.named[p.Name]
		if ok && (known.Ours || !p.Ours) {
			continue
		}
		n.named[p.Name] = p
		n.fresh = append(n.fresh, p)
	}
}

// examine answers a worker. It takes along the paths of calls that still wait, so
// that many files above the folder cost few manifests.
func (r *Relay) examine(paths []engine.Path) ([]Verdict, error) {
	n := &r.paths
	n.asking.Lock()
	defer n.asking.Unlock()
	version := r.Version()
	due, err := n.due(paths, version)
	if err != nil {
		return nil, err
	}
	answers, err := r.judge(due)
	if err != nil {
		return nil, err
	}
	for i, p := range due {
		n.verdicts[p.Name] = answers[i]
		n.checked[p.Name] = version
		n.wanted.Store(max(n.wanted.Load(), int64(answers[i].Wanted)))
	}
	verdicts := make([]Verdict, len(paths))
	for i, p := range paths {
		verdicts[i] = n.verdicts[p.Name]
	}
	return verdicts, nil
}

// due lists the paths to examine: the fresh ones, and those asked for whose files
// a call on the user's machine may have changed.
func (n *namedPaths) due(asked []engine.Path, version uint32) ([]engine.Path, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.verdicts == nil {
		n.verdicts = map[string]Verdict{}
		n.checked = map[string]uint32{}
	}
	due := n.fresh
	for _, p := range asked {
		named, ok := n.named[p.Name]
		if !ok {
			return nil, errors.New("a worker may ask only about the paths in its calls")
		}
		if at, ok := n.checked[p.Name]; !ok || at != version {
			due = append(due, named)
		}
	}
	n.fresh = nil
	return due, nil
}

func (r *Relay) judge(paths []engine.Path) ([]Verdict, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var resp Response
	err := r.Ask(Request{Run: r.Run, Op: opExamine, Paths: paths}, &resp)
	switch {
	case errors.Is(err, errGone):
		return r.judgeAlone(paths)
	case err == nil && len(resp.Verdicts) != len(paths):
		err = fmt.Errorf("the CLI answered for %d paths of %d", len(resp.Verdicts), len(paths))
	}
	return resp.Verdicts, err
}

// judgeAlone goes by what was stored with the run.
func (r *Relay) judgeAlone(paths []engine.Path) ([]Verdict, error) {
	if err := r.restoreVerdicts(); err != nil {
		return nil, err
	}
	m, err := r.current()
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, len(paths))
	for i, p := range paths {
		verdict, known := r.paths.verdicts[p.Name]
		if !known && m.lacks(engine.PathOf(p.Name)) {
			verdict.Refusal = "was not known when the run's files were stored, and " + errGone.Error()
		}
		verdicts[i] = verdict
	}
	return verdicts, nil
}

// lacks reports whether a path leads to a place of the user's that the manifest does not have.
func (m *Manifest) lacks(name string) bool {
	if engine.Rooted(name) {
		return name[0] == '~' || m.Folder != "" && within(path.Clean(name), m.Folder)
	}
	return engine.LeavesFolder(name) && !slices.ContainsFunc(m.Packs, func(p Pack) bool {
		return slices.ContainsFunc(p.Files, func(f File) bool { return within(f.Path, path.Clean(name)) })
	})
}

func (r *Relay) keepVerdicts() error {
	r.paths.asking.Lock()
	defer r.paths.asking.Unlock()
	kept := map[string]Verdict{}
	for name, verdict := range r.paths.verdicts {
		if verdict != (Verdict{}) || engine.LeavesFolder(name) {
			kept[name] = verdict
		}
	}
	if len(kept) == 0 {
		return nil
	}
	encoded, err := wire.Marshal(kept)
	if err != nil {
		return err
	}
	return r.Saver.Save(r.Ctx, verdictsName, encoded)
}

func (r *Relay) restoreVerdicts() error {
	if r.paths.restored {
		return nil
	}
	saved, err := r.Saver.Saved(r.Ctx, verdictsName)
	if err == nil && saved != nil {
		var kept map[string]Verdict
		err = wire.Unmarshal(saved, &kept)
		maps.Copy(r.paths.verdicts, kept)
	}
	r.paths.restored = err == nil
	return err
}
