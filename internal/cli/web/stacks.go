package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

func (s *Server) stacks(ctx context.Context, c *client.Client, _ *http.Request) (any, error) {
	stacks, err := c.Overview(ctx, s.cfg.Languages.ResourceKeys())
	return orEmpty(stacks), err
}

// stackView has a stack's versions and runs, the latest first.
type stackView struct {
	Versions []journal.Version `json:"versions"`
	Runs     []runRow          `json:"runs"`
}

// A stack's name is a parameter and no part of the path, since it may hold any text.
func (s *Server) stack(ctx context.Context, c *client.Client, r *http.Request) (any, error) {
	name := r.FormValue("name")
	versions, err := c.History(ctx, name)
	if err != nil {
		return nil, err
	}
	slices.Reverse(versions)
	runs, err := listRuns(ctx, c, func(run journal.Run) bool {
		_, has := run.FolderOf(name)
		return has
	})
	return stackView{orEmpty(versions), runs}, err
}

// contentsView is what a stack holds, now or in one of its versions.
type contentsView struct {
	content.Stack
	Pending []pendingRow `json:"pending"`
}

// pendingRow is a pending create, without its values.
type pendingRow struct {
	Address string        `json:"address"`
	Action  engine.Action `json:"action"`
	Run     string        `json:"run"`
	Since   time.Time     `json:"since"`
	Reason  string        `json:"reason"`
}

// lastContents remembers the stack that was last read, so that a page which stays on it
// does not have it read again until it changes.
type lastContents struct {
	mu   sync.Mutex
	key  contentsKey
	view *contentsView
}

type contentsKey struct {
	name              string
	version, revision int64
}

func (s *Server) contents(ctx context.Context, c *client.Client, r *http.Request) (_ any, err error) {
	key := contentsKey{name: r.FormValue("name")}
	if text := r.FormValue("version"); text != "" {
		if key.version, err = strconv.ParseInt(text, 10, 64); err != nil || key.version < 1 {
			return nil, fmt.Errorf("%q is not the number of a version", text)
		}
	}
	if key.revision, err = c.Revision(ctx, key.name); err != nil {
		return nil, err
	}
	s.last.mu.Lock()
	defer s.last.mu.Unlock()
	if s.last.view != nil && s.last.key == key {
		// The revision takes fewer rights than the contents, and the history as many.
		_, err := c.History(ctx, key.name)
		return s.last.view, err
	}
	view, err := s.readContents(ctx, c, key)
	if err == nil {
		s.last.key = key
		s.last.view = view
	}
	return view, err
}

func (s *Server) readContents(ctx context.Context, c *client.Client, key contentsKey) (*contentsView, error) {
	snapshot, err := c.State(ctx, key.name, key.version)
	if err != nil {
		return nil, err
	}
	stack, err := s.cfg.Languages.Stack(snapshot.Records)
	if err != nil {
		return nil, err
	}
	view := &contentsView{content.Stack{Resources: orEmpty(stack.Resources), Outputs: orEmpty(stack.Outputs)}, []pendingRow{}}
	for _, p := range snapshot.Pending {
		view.Pending = append(view.Pending, pendingRow{Address: p.Address, Action: p.Action, Run: p.Run, Since: p.Since, Reason: p.Reason})
	}
	return view, nil
}

// Prepare has the stacks summed up before a browser asks, since the first time takes longest.
func (s *Server) Prepare(ctx context.Context) {
	_, _ = s.ask(ctx, s.stacks, nil) // the page meets any error again, and shows it
}
