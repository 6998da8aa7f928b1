package cli

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/pkg/browser"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/web"
	"github.com/flotilla-iac/flotilla/internal/fleet/client"
)

var uiCommand = command.Command{
	Name: "ui", Summary: "Open the web page", Fleetwide: true,
	Help: "The page shows the stacks, the runs and the fleet, with your own rights. This command serves it\non 127.0.0.1 until Ctrl-C, and only to a browser that has the token in the link that it prints.",
	Setup: func(f *command.Flags) command.Action {
		port := f.Int("port", 0, "Listen on port `N`. The default is any that is free.")
		open := f.Bool("open", true, "Open the page in a browser. With -open=false, only print its link.")
		return func(ctx context.Context, env *command.Env, _ []string) error {
			listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(*port)))
			if err != nil {
				return command.Errorf("Cannot serve the page", "%v. Pass another -port, or none.", err)
			}
			defer listener.Close()
			return withPage(ctx, env, func(cfg web.Config) error { return servePage(ctx, env, listener, web.New(cfg), *open) })
		}
	},
}

// withPage connects for as long as the page is served. It leaves an embedded fleet's store to other commands.
func withPage(ctx context.Context, env *command.Env, serve func(web.Config) error) error {
	cfg := web.Config{Languages: contents(), Getenv: env.Getenv, Session: web.Session{Version: env.Version}}
	if env.Fleet() {
		return withFleet(ctx, env, func(c *client.Client) error {
			cfg.Session.Place = c.Address()
			cfg.Session.User = c.User()
			cfg.With = func(ctx context.Context, work func(context.Context, *client.Client) error) error { return work(ctx, c) }
			return serve(cfg)
		})
	}
	store, err := env.Store()
	if err != nil {
		return err
	}
	viewer, err := client.NewViewer(client.Options{Dir: env.Dir, Store: store, Env: env.Environ})
	if err != nil {
		return err
	}
	cfg.Session.Place = env.Dir
	cfg.Session.Embedded = true
	cfg.With = viewer.With
	return errors.Join(serve(cfg), viewer.Close())
}

func servePage(ctx context.Context, env *command.Env, listener net.Listener, page *web.Server, open bool) error {
	server := &http.Server{Handler: page, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	page.Prepare(ctx)

	address := listener.Addr().String()
	env.UI.Printf("The page is at %s\n", page.Link(address))
	env.UI.Noticef("Whoever has that link has your rights, until you press Ctrl-C.")
	if open {
		browser.Stdout = io.Discard
		browser.Stderr = io.Discard
		go func() {
			if browser.OpenURL(page.LinkForOnce(address)) != nil {
				env.UI.Noticef("No browser could be started, so open the link yourself.")
			}
		}()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// The requests have ended with ctx. What is left is connections that a browser has opened in advance.
	return server.Close()
}
