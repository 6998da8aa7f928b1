package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Copy is a run's folder on a worker. It is safe for concurrent use.
type Copy struct {
	bus *rpc.Conn
	run string
	// local is the user's own folder, on the user's machine.
	local string
	owner atomic.Value

	mu sync.Mutex
	// top is a temporary folder. The configuration is at folder within its tree.
	top, folder string
	release     func() error
	version     uint64
	// wanted is that of the last manifest.
	wanted int
	// have holds the hash of each file's content, and packs what has been unpacked.
	have  map[string]string
	packs map[string]bool
}

// NewCopy returns a run's folder: localDir as it is, if that is not empty.
func NewCopy(conn *rpc.Conn, run, localDir string) *Copy {
	return &Copy{bus: conn, run: run, local: localDir, have: map[string]string{}}
}

// SetOwner says which coordinator has the workspace.
func (c *Copy) SetOwner(id string) { c.owner.Store(id) }

// Dir is the folder's path, once Sync has succeeded.
func (c *Copy) Dir() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.local, filepath.Join(c.top, tree, c.folder))
}

// tree is the part of top that stands for the root of the user's disk.
const tree = "files"

// Private returns a new folder that no relative path reaches, once Sync has
// succeeded. It goes with the copy.
func (c *Copy) Private() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return os.MkdirTemp(c.top, "private-")
}

// Remove deletes the copy.
func (c *Copy) Remove() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.top == "" {
		return nil
	}
	return errors.Join(c.release(), os.RemoveAll(c.top))
}

// Sync brings the folder up to at least a version of the workspace.
func (c *Copy) Sync(ctx context.Context, version uint64) error {
	if c.local != "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.top != "" && c.version >= version {
		return nil
	}
	err := c.refresh(ctx)
	if err == nil {
		c.version = version
	}
	return err
}

// Check fetches what a call's paths name beyond the folder. It fails if one of
// them cannot mean here what it means in the user's shell.
func (c *Copy) Check(ctx context.Context, paths []engine.Path) error {
	if c.local != "" || len(paths) == 0 {
		return nil
	}
	resp, err := c.ask(ctx, Request{Op: opExamine, Paths: paths})
	if err != nil {
		return err
	}
	if len(resp.Verdicts) != len(paths) {
		return errors.New("the coordinator did not answer for every path")
	}
	home, _ := os.UserHomeDir() // without one, nothing under "~" is found
	here := userfiles.Disk{Home: home}
	wanted := 0
	var refusals diag.List
	for i, verdict := range resp.Verdicts {
		wanted = max(wanted, verdict.Wanted)
		if mark := verdict.Landmark; mark != nil && !mark.seenAt(here.Path(mark.Path)) {
			verdict.Refusal = elsewhere
		}
		if verdict.Refusal != "" {
			refusals = append(refusals, refuse(paths[i], verdict.Refusal)...)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(refusals) > 0 || c.wanted >= wanted {
		return refusals.Err()
	}
	return c.refresh(ctx)
}

func (c *Copy) refresh(ctx context.Context) (err error) {
	if c.top == "" {
		if c.top, c.release, err = makeTop(); err != nil {
			return err
		}
	}
	// A file may change between the manifest and its pack; the next manifest has it.
	for range 4 {
		if err = c.update(ctx); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("copying the workspace to a worker: %w", err)
	}
	return nil
}

func (c *Copy) update(ctx context.Context) error {
	resp, err := c.ask(ctx, Request{Op: opManifest})
	if err != nil || resp.Manifest == nil {
		return err
	}
	c.folder = path.Join(".", path.Clean("/"+resp.Manifest.Folder))
	if err := os.MkdirAll(filepath.Join(c.top, tree, c.folder), 0o700); err != nil {
		return err
	}
	// Root refuses any path that leads out of the tree, also through a link.
	root, err := os.OpenRoot(filepath.Join(c.top, tree))
	if err != nil {
		return err
	}
	defer root.Close()
	wanted, packs := map[string]bool{}, map[string]bool{}
	for _, pack := range resp.Manifest.Packs {
		for _, f := range pack.Files {
			wanted[f.Path] = true
		}
	}
	for name := range c.have {
		if !wanted[name] {
			_ = root.Remove(path.Join(c.folder, name)) // a provider may have removed it already
			delete(c.have, name)
		}
	}
	for _, pack := range resp.Manifest.Packs {
		id := hashOf(fmt.Append(nil, pack))
		if packs[id] = true; c.packs[id] {
			continue
		}
		content, err := c.ask(ctx, Request{Op: opPack, Name: pack.Hash})
		if err == nil {
			err = pack.each(content.Data, func(f File, data []byte) error { return c.write(root, f, data) })
		}
		if err != nil {
			c.packs = nil
			return err
		}
	}
	c.packs = packs
	c.wanted = resp.Manifest.Wanted
	return nil
}

// write replaces a file in one step, since calls that are running may read it.
func (c *Copy) write(root *os.Root, f File, data []byte) error {
	if path.IsAbs(f.Path) {
		return fmt.Errorf("the workspace has the absolute path %q", f.Path)
	}
	place := path.Join(c.folder, f.Path)
	if f.Dir {
		return root.MkdirAll(place, 0o700)
	}
	mode := fs.FileMode(0o644)
	if f.Exec {
		mode = 0o755
	}
	state := hashOf(data) + mode.String()
	if c.have[f.Path] == state {
		return nil
	}
	const temporary = ".flotilla-incoming"
	err := root.MkdirAll(path.Dir(place), 0o700)
	if err == nil {
		err = root.WriteFile(temporary, data, mode)
	}
	if err == nil {
		err = root.Rename(temporary, place)
	}
	if err == nil {
		c.have[f.Path] = state
	}
	return err
}

// ask rides out a change of owner.
func (c *Copy) ask(ctx context.Context, request Request) (resp Response, err error) {
	request.Run = c.run
	patience := 5 * time.Second
	err = retry.Rule{If: retry.On(rpc.ErrUnreachable), Pause: 200 * time.Millisecond}.Do(ctx, func() error {
		owner, _ := c.owner.Load().(string)
		err := c.bus.Request(ctx, rpc.Coordinator(owner), request, &resp, patience)
		if !errors.Is(err, rpc.ErrUnreachable) {
			return err
		}
		patience = min(2*patience, time.Minute)
		var at messages.Location
		if c.bus.Request(ctx, rpc.Coordinator(wire.AnyCoordinator), messages.Locate{Run: c.run}, &at, 2*time.Second) == nil {
			if !at.Active {
				return errors.New("the run has ended")
			}
			c.SetOwner(at.Coordinator)
		}
		return err
	})
	if errors.Is(err, rpc.ErrUnreachable) {
		return resp, ctx.Err()
	}
	return resp, err
}
