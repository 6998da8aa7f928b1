package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Copy is a run's folder on a worker. It is safe for concurrent use.
type Copy struct {
	bus   *rpc.Conn
	run   string
	local bool
	owner atomic.Value

	mu      sync.Mutex
	dir     string
	version uint64
	// have holds the hash of each file's content, and packs what has been unpacked.
	have  map[string]string
	packs map[string]bool
}

// NewCopy returns a run's folder: localDir as it is, if that is not empty.
func NewCopy(conn *rpc.Conn, run, localDir string) *Copy {
	return &Copy{bus: conn, run: run, local: localDir != "", dir: localDir, have: map[string]string{}}
}

// SetOwner says which coordinator has the workspace.
func (c *Copy) SetOwner(id string) { c.owner.Store(id) }

// Dir is the folder's path, once Sync has succeeded.
func (c *Copy) Dir() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dir
}

// Remove deletes the copy.
func (c *Copy) Remove() error {
	if c.local || c.Dir() == "" {
		return nil
	}
	return os.RemoveAll(c.Dir())
}

// Sync brings the folder up to at least a version of the workspace.
func (c *Copy) Sync(ctx context.Context, version uint64) (err error) {
	if c.local {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dir == "" {
		if c.dir, err = os.MkdirTemp("", "flotilla-workspace-"); err != nil {
			return err
		}
	}
	// A file may change between the manifest and its pack; the next manifest has it.
	for tries := 0; c.version < version; tries++ {
		if err = c.update(ctx); err == nil {
			c.version = version
		} else if !errors.Is(err, fs.ErrNotExist) || tries == 3 {
			return fmt.Errorf("copying the workspace to a worker: %w", err)
		}
	}
	return nil
}

func (c *Copy) update(ctx context.Context) error {
	resp, err := c.ask(ctx, opManifest, "")
	if err != nil || resp.Manifest == nil {
		return err
	}
	// Root refuses any path that leads out of the folder, also through a link.
	root, err := os.OpenRoot(c.dir)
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
			_ = root.Remove(name) // a provider may have removed it already
			delete(c.have, name)
		}
	}
	for _, pack := range resp.Manifest.Packs {
		id := hashOf(fmt.Append(nil, pack))
		if packs[id] = true; c.packs[id] {
			continue
		}
		content, err := c.ask(ctx, opPack, pack.Hash)
		if err == nil {
			err = pack.each(content.Data, func(f File, data []byte) error { return c.write(root, f, data) })
		}
		if err != nil {
			c.packs = nil
			return err
		}
	}
	c.packs = packs
	return nil
}

// write replaces a file in one step, since calls that are running may read it.
func (c *Copy) write(root *os.Root, f File, data []byte) error {
	if f.Dir {
		return root.MkdirAll(f.Path, 0o700)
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
	err := root.MkdirAll(path.Dir(f.Path), 0o700)
	if err == nil {
		err = root.WriteFile(temporary, data, mode)
	}
	if err == nil {
		err = root.Rename(temporary, f.Path)
	}
	if err == nil {
		c.have[f.Path] = state
	}
	return err
}

// ask rides out a change of owner.
func (c *Copy) ask(ctx context.Context, op, name string) (resp Response, err error) {
	for patience := 5 * time.Second; ; patience = min(2*patience, time.Minute) {
		owner, _ := c.owner.Load().(string)
		if err = c.bus.Request(ctx, rpc.Coordinator(owner), Request{Run: c.run, Op: op, Name: name}, &resp, patience); !errors.Is(err, rpc.ErrUnreachable) {
			return resp, err
		}
		var at messages.Location
		if c.bus.Request(ctx, rpc.Coordinator(wire.AnyCoordinator), messages.Locate{Run: c.run}, &at, 2*time.Second) == nil {
			if !at.Active {
				return resp, errors.New("the run has ended")
			}
			c.SetOwner(at.Coordinator)
		}
		select {
		case <-ctx.Done():
			return resp, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}
