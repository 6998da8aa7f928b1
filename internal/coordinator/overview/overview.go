// Package overview sums up stacks: their size, their last run, their drift and the links
// between them. It only reads, and remembers what has not changed since it was last asked.
package overview

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
)

// readers is how many stacks are read at once. Their requests then share etcd's rounds.
const readers = 16

// Cache makes overviews of one store. The zero value is ready, and it is safe for concurrent use.
type Cache struct {
	mu sync.Mutex
	// sizes were counted with these prefixes.
	sizes    map[string]size
	prefixes []string
	// findings holds, by run, those that etcd had at the revision findingsAt.
	findings   map[string][]engine.Finding
	findingsAt int64
}

type size struct {
	revision           int64
	resources, pending int
}

// Sight is what the asker may see.
type Sight struct {
	// Name tells whether a stack is listed, and Content whether more is said of it than its name.
	Name, Content func(stack string) bool
	Run           func(journal.Run) bool
}

// List sums up the stacks. Among them are those that an open run is about to make.
func (c *Cache) List(ctx context.Context, store *state.Store, ask messages.Overview, sees Sight) ([]messages.StackInfo, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Runs first, so that each one that is seen to have ended has its findings and its last commit.
	runs, err := store.Runs(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.readFindings(ctx, store, runs); err != nil {
		return nil, err
	}
	revisions, err := store.Revisions(ctx)
	if err != nil {
		return nil, err
	}
	histories := c.histories(runs, sees.Run)
	for name, h := range histories {
		if _, exists := revisions[name]; !exists && h.changing {
			revisions[name] = 0
		}
	}
	maps.DeleteFunc(c.sizes, func(name string, _ size) bool { return revisions[name] == 0 })
	maps.DeleteFunc(revisions, func(name string, _ int64) bool { return !sees.Name(name) })
	if err := c.measure(ctx, store, ask.Resources, revisions, histories); err != nil {
		return nil, err
	}

	list := []messages.StackInfo{}
	for _, name := range slices.Sorted(maps.Keys(revisions)) {
		if !sees.Content(name) {
			list = append(list, messages.StackInfo{Name: name, Limited: true, Needs: []string{}})
			continue
		}
		h, size := histories[name], c.sizes[name]
		info := messages.StackInfo{Name: name, Resources: size.resources, Pending: size.pending, LastRun: h.last, Drift: h.drift, Needs: []string{}}
		for _, need := range slices.Compact(slices.Sorted(slices.Values(h.needs))) {
			if _, listed := revisions[need]; listed && need != name {
				info.Needs = append(info.Needs, need)
			}
		}
		list = append(list, info)
	}
	return list, nil
}

// readFindings takes in those of the runs that have ended, and forgets those of the runs that have expired.
func (c *Cache) readFindings(ctx context.Context, store *state.Store, runs []journal.Run) error {
	found, upTo, err := store.Findings(ctx, c.findingsAt)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if _, fresh := found[run.ID]; !fresh {
			found[run.ID] = c.findings[run.ID]
		}
	}
	c.findings = found
	c.findingsAt = upTo
	return nil
}

// measure reads the stacks that have changed. One that a run is changing is read only
// once, since it changes with every commit.
func (c *Cache) measure(ctx context.Context, store *state.Store, prefixes []string, revisions map[string]int64, histories map[string]history) error {
	if c.sizes == nil || !slices.Equal(prefixes, c.prefixes) {
		c.sizes = map[string]size{}
		c.prefixes = prefixes
	}
	var stale []string
	for name, revision := range revisions {
		known, ok := c.sizes[name]
		if known.revision != revision && (!ok || !histories[name].changing) {
			stale = append(stale, name)
		}
	}
	sizes := make([]size, len(stale))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, name := range stale {
		group.Go(func() error {
			stack, err := store.Read(ctx, name, 0)
			sizes[i] = sizeOf(stack, prefixes)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, name := range stale {
		c.sizes[name] = sizes[i]
	}
	return nil
}

func sizeOf(stack state.Stack, prefixes []string) size {
	s := size{revision: stack.Revision, pending: len(stack.Pending)}
	for key := range stack.Records {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			s.resources++
		}
	}
	return s
}
