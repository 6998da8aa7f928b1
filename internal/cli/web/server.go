// Package web serves the page of "flotilla ui". The page is static, and asks this server
// for JSON; the server asks the fleet, with the rights of the user who started it.
//
// The page's source is in app, and what is built from it in dist; see docs/ui.md.
package web

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
)

//go:embed dist
var dist embed.FS

const (
	// patience is how long an answer may take from a fleet that is alive.
	patience = time.Minute
	// pingEvery is how often a request that takes long makes sure of that.
	pingEvery = 2 * time.Second
)

// Config is what a Server is given once.
type Config struct {
	// With calls work with a client of the fleet. It may do so again, if work has failed.
	With      func(ctx context.Context, work func(context.Context, *client.Client) error) error
	Languages content.Languages
	Session   Session
	Getenv    func(string) string
}

// Session says what the page shows, and to whom.
type Session struct {
	// Place is a fleet's address, or the folder of an embedded one.
	Place    string `json:"place"`
	Embedded bool   `json:"embedded"`
	User     string `json:"user"`
	Version  string `json:"version"`
}

// Server is the page's http.Handler.
type Server struct {
	cfg   Config
	door  *door
	mux   *http.ServeMux
	tails tails
	last  lastContents
}

// New returns a server with a new token.
func New(cfg Config) *Server {
	s := &Server{cfg: cfg, door: newDoor(), mux: http.NewServeMux()}
	files, _ := fs.Sub(dist, "dist") // the name is valid
	s.mux.Handle("GET /", http.FileServerFS(files))
	s.mux.HandleFunc("POST /api/token", s.door.trade)
	s.mux.HandleFunc("GET /api/session", s.door.private(func(w http.ResponseWriter, r *http.Request) { writeJSON(w, r, cfg.Session) }))
	for pattern, answer := range map[string]answerer{
		"GET /api/stacks":              s.stacks,
		"GET /api/stack":               s.stack,
		"GET /api/contents":            s.contents,
		"GET /api/fleet":               s.fleet,
		"GET /api/runs":                s.runs,
		"GET /api/runs/{run}":          s.run,
		"GET /api/runs/{run}/plan":     s.plan,
		"GET /api/runs/{run}/log":      s.log,
		"GET /api/runs/{run}/trace":    s.trace,
		"POST /api/runs/{run}/approve": s.approve,
		"POST /api/runs/{run}/reject":  s.reject,
		"POST /api/runs/{run}/cancel":  s.cancel,
	} {
		s.mux.HandleFunc(pattern, s.door.private(s.serve(answer)))
	}
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if admit(w, r) {
		s.mux.ServeHTTP(w, r)
	}
}

// Link gives the page's address with the token. That is in the fragment, which a browser sends to nobody.
func (s *Server) Link(address string) string { return "http://" + address + "/#token=" + s.door.token }

// LinkForOnce is like Link, but opens the page only once. It can be passed to a browser
// on a command line, which other users of the machine can read.
func (s *Server) LinkForOnce(address string) string {
	return "http://" + address + "/#ticket=" + s.door.newTicket()
}

// answerer gives the value whose JSON answers a request.
type answerer func(ctx context.Context, c *client.Client, r *http.Request) (any, error)

// problem is the body of every answer that is an error.
type problem struct {
	// Kind is "token", "empty", "unreachable", "refused" or "failed".
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// ask gives up within seconds on a fleet that has gone, where a command would wait for it to come back.
func (s *Server) ask(ctx context.Context, answer answerer, r *http.Request) (value any, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = s.cfg.With(ctx, func(ctx context.Context, c *client.Client) (err error) {
		ctx, giveUp := context.WithCancelCause(ctx)
		defer giveUp(nil)
		go func() { giveUp(watchFleet(ctx, c)) }()
		if value, err = answer(ctx, c, r); err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	})
	return value, err
}

// watchFleet returns when the context ends, or the fleet fails to answer.
func watchFleet(ctx context.Context, c *client.Client) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pingEvery):
		}
		if err := c.Ping(ctx); err != nil {
			return err
		}
	}
}

func (s *Server) serve(answer answerer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := s.ask(r.Context(), answer, r)
		switch {
		case err == nil:
			writeJSON(w, r, value)
		case errors.Is(err, client.ErrNothingStored):
			writeProblem(w, http.StatusNotFound, problem{"empty", err.Error()})
		case errors.Is(err, engine.ErrRefused):
			writeProblem(w, http.StatusForbidden, problem{"refused", err.Error()})
		case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpc.ErrUnreachable):
			writeProblem(w, http.StatusServiceUnavailable, problem{"unreachable", err.Error()})
		default:
			writeProblem(w, http.StatusUnprocessableEntity, problem{"failed", err.Error()})
		}
	}
}

// writeJSON leaves out an answer that the page has already.
func writeJSON(w http.ResponseWriter, r *http.Request, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		writeProblem(w, http.StatusInternalServerError, problem{"failed", err.Error()})
		return
	}
	tag := fmt.Sprintf(`"%.16x"`, sha256.Sum256(body))
	w.Header().Set("ETag", tag)
	if r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // a page that has gone needs no answer
}

func writeProblem(w http.ResponseWriter, status int, p problem) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(p) // a page that has gone needs no answer
}

// orEmpty gives a list whose JSON is never null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
