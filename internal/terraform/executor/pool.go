package executor

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/install"
)

// pool holds a run's processes of one provider build.
//
// A process is configured at most once, but gives schemas, validates and runs
// functions both before and after. So a seat with no configuration uses any
// process there is, and the first seat with one takes over the process that was
// started for schemas: a large provider takes seconds to start.
type pool struct {
	site      engine.Site
	selection install.Selection
	// helpers is plugin.Command.Helpers.
	helpers context.Context

	// preparing is held while the binary is located and the catalog obtained.
	preparing chan struct{}
	binary    install.Binary
	catalog   *plugin.Catalog

	mu        sync.Mutex
	processes []*process
}

type process struct {
	// ready is closed when the next three fields are set.
	ready chan struct{}
	*plugin.Process
	catalog *plugin.Catalog
	err     error

	// These belong to the pool's mutex.
	seats      int
	configured bool
}

func newPool(helpers context.Context, site engine.Site, selection install.Selection) *pool {
	return &pool{site: site, selection: selection, helpers: helpers, preparing: make(chan struct{}, 1)}
}

// usable reports whether the process is running or still starting.
func (p *process) usable() bool {
	select {
	case <-p.ready:
		return p.err == nil && p.Alive()
	default:
		return true
	}
}

// acquire returns a process for a seat, which must configure it if it says so.
func (p *pool) acquire(ctx context.Context, configure bool) (*process, error) {
	proc, fresh := p.claim(configure)
	if fresh {
		proc.Process, proc.catalog, proc.err = p.start(ctx)
		close(proc.ready)
	}
	var err error
	select {
	case <-proc.ready:
		err = proc.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		p.release(proc)
		return nil, err
	}
	return proc, nil
}

func (p *pool) claim(configure bool) (proc *process, fresh bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.processes, func(c *process) bool { return c.usable() && (!configure || !c.configured) })
	if fresh = i < 0; fresh {
		i, p.processes = len(p.processes), append(p.processes, &process{ready: make(chan struct{})})
	}
	proc = p.processes[i]
	proc.seats++
	proc.configured = proc.configured || configure
	return proc, fresh
}

// release ends a process with its last seat, unless it can still be configured. An
// estate has too many folders to keep one in each.
// The seat that starts a process holds it until it is ready.
func (p *pool) release(proc *process) {
	p.mu.Lock()
	proc.seats--
	end := proc.seats == 0 && (proc.configured || !proc.usable() || p.site.Shared != nil)
	if end {
		p.processes = slices.DeleteFunc(p.processes, func(c *process) bool { return c == proc })
	}
	p.mu.Unlock()
	if end {
		proc.end()
	}
}

func (p *process) end() {
	if <-p.ready; p.Process != nil {
		p.Close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	left := p.processes
	p.processes = nil
	p.mu.Unlock()
	for _, proc := range left {
		proc.end()
	}
}

func (p *pool) start(ctx context.Context) (*plugin.Process, *plugin.Catalog, error) {
	var binary install.Binary
	err := p.prepare(ctx, func() (err error) {
		if p.binary.Path == "" {
			p.binary, err = install.Locate(ctx, p.selection, p.site)
		}
		binary = p.binary
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	started, err := plugin.Start(ctx, plugin.Command{
		Path: binary.Path, Running: binary.Running, Dir: p.site.Dir, Env: p.site.Env, Type: path.Base(p.selection.Source),
		Attended: p.site.Local, Helpers: p.helpers, Log: p.site.Log,
	})
	if err != nil {
		return nil, nil, err
	}
	catalog, err := p.catalogFor(ctx, started)
	if err != nil {
		started.Close()
		return nil, nil, fmt.Errorf("cannot obtain the schema of provider %s: %w", p.selection.Source, err)
	}
	return started, catalog, nil
}

// catalogFor gives the build's schemas. It asks the process for them only if they
// are not known, or if the process needs to have been asked.
func (p *pool) catalogFor(ctx context.Context, started *plugin.Process) (catalog *plugin.Catalog, err error) {
	asked := false
	err = p.prepare(ctx, func() (err error) {
		cache := newSchemaCache(p.site, p.selection.Source, p.binary.Hash)
		if p.catalog == nil {
			p.catalog = p.sharedCatalog()
		}
		if p.catalog == nil {
			p.catalog = cache.load()
		}
		if asked = p.catalog == nil; asked {
			if p.catalog, err = started.Catalog(ctx); err == nil {
				cache.store(p.catalog)
			}
		}
		catalog = p.catalog
		if err == nil && p.site.Shared != nil {
			p.site.Shared.Store(catalogKey(p.binary.Hash), catalog)
		}
		return err
	})
	if err == nil && !asked && !catalog.Optional {
		_, err = started.Catalog(ctx)
	}
	return catalog, err
}

// catalogKey is a binary's hash, under which the folders of an estate share its catalog.
type catalogKey string

func (p *pool) sharedCatalog() *plugin.Catalog {
	if p.site.Shared == nil {
		return nil
	}
	shared, _ := p.site.Shared.Load(catalogKey(p.binary.Hash))
	catalog, _ := shared.(*plugin.Catalog)
	return catalog
}

func (p *pool) prepare(ctx context.Context, f func() error) error {
	select {
	case p.preparing <- struct{}{}:
		defer func() { <-p.preparing }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}
