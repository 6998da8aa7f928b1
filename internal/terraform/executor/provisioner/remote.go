package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

const (
	// A host that has not answered for silenceLimit is given up. It is asked every keepAlive.
	keepAlive    = 5 * time.Second
	silenceLimit = 2 * time.Minute
)

// Remote runs remote-exec or file.
func Remote(ctx context.Context, site engine.Site, p *step.Provision, job engine.Job) engine.Result {
	summary := p.Type + " provisioner error"
	if ctx.Err() != nil || job.Interrupted() {
		return engine.Result{Status: engine.NotStarted}
	}
	if !site.Local {
		return engine.Result{Status: engine.Failed, Diags: diag.Errorf(summary, "It uses your files and your SSH agent, so the policy cannot give it a pool.")}
	}
	out := &output{log: job.Log, hidden: len(p.Config.Sensitive) > 0}
	defer out.close()
	connected, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(cmp.Or(job.Interrupt, connected), hangUp)()

	err := runRemote(connected, site, p, out)
	switch {
	case err != nil && job.Interrupted():
		return engine.Result{Status: engine.Failed, Diags: diag.Errorf(summary, "It was interrupted while it ran.")}
	case err != nil && ctx.Err() != nil:
		return engine.Result{Status: engine.Unknown, Diags: diag.Errorf(summary, "It was aborted while it ran.")}
	case err != nil && !p.Continue:
		secrets := slices.Concat(secretsOf(p.Connection, schema.Connection), secretsOf(p.Config, schema.Provisioners[p.Type]))
		return engine.Result{Status: engine.Failed, Diags: schema.Redact(diag.Errorf(summary, "%s", err), secrets)}
	}
	return engine.Result{Writes: p.OnSuccess}
}

func secretsOf(encoded schema.Value, block *schema.Block) []string {
	value, err := encoded.Decode(block.ImpliedType())
	if err != nil {
		return nil
	}
	return block.Secrets(value)
}

func runRemote(ctx context.Context, site engine.Site, p *step.Provision, out *output) error {
	config, err := p.Config.DecodeUnmarked(schema.Provisioners[p.Type].ImpliedType())
	if err != nil || !config.IsWhollyKnown() {
		return errors.New("the provisioner's configuration is not known")
	}
	settings, err := readConnection(p.Connection)
	if err != nil {
		return err
	}
	files := userfiles.Disk{Dir: site.Dir, Home: variable(site.Env, "HOME")}
	prepare := prepareScripts
	if p.Type == "file" {
		prepare = prepareCopy
	}
	// What is wrong with the arguments is found before the host is waited for.
	work, err := prepare(config, files)
	if err != nil {
		return err
	}
	d, err := newDialer(ctx, settings, variable(site.Env, "SSH_AUTH_SOCK"))
	if err != nil {
		return err
	}
	client, err := d.connect(ctx, out)
	if err != nil {
		return err
	}
	defer client.Close()
	go watch(ctx, client)
	h := &host{connection: settings, client: client, out: out, forwards: d.agent != nil}
	if h.forwards {
		if err := agent.ForwardToAgent(client, d.agent); err != nil {
			return err
		}
	}
	return work(h)
}

func variable(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}

// watch keeps a connection from idling, and ends one whose host has gone silent.
func watch(ctx context.Context, client *ssh.Client) {
	silent := time.AfterFunc(silenceLimit, func() { client.Close() })
	defer silent.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(keepAlive):
		}
		if _, _, err := client.SendRequest("keepalive@openssh.com", true, nil); err != nil {
			return
		}
		silent.Reset(silenceLimit)
	}
}

// given lists those of some arguments that are not null.
func given(config cty.Value, names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return config.GetAttr(name).IsNull() })
}

func prepareCopy(config cty.Value, files userfiles.Disk) (func(*host) error, error) {
	destination := text(config.GetAttr("destination"))
	if destination == "" || len(given(config, "source", "content")) != 1 {
		return nil, errors.New("a destination, and exactly one of source and content, must be given")
	}
	if content := config.GetAttr("content"); !content.IsNull() {
		return func(h *host) error { return h.write(destination, "0644", content.AsString()) }, nil
	}
	written := text(config.GetAttr("source"))
	source := files.Path(written)
	info, err := os.Stat(source)
	if err != nil {
		return nil, err
	}
	return func(h *host) error {
		switch {
		case !info.IsDir():
			return h.scp("", destination, func(u *upload) error { return u.path(source, filepath.Base(source)) })
		case strings.HasSuffix(written, "/"):
			return h.scp("r", destination, func(u *upload) error { return u.entries(source) })
		}
		return h.scp("r", destination, func(u *upload) error { return u.path(source, filepath.Base(source)) })
	}, nil
}

func prepareScripts(config cty.Value, files userfiles.Disk) (func(*host) error, error) {
	if len(given(config, "inline", "script", "scripts")) != 1 {
		return nil, errors.New("exactly one of inline, script and scripts must be given")
	}
	var scripts, lines, names []string
	each(config.GetAttr("inline"), func(_ cty.Value, line string) { lines = append(lines, line) })
	if !config.GetAttr("inline").IsNull() {
		scripts = append(scripts, strings.Join(lines, "\n")+"\n")
	}
	each(config.GetAttr("scripts"), func(_ cty.Value, name string) { names = append(names, name) })
	if script := config.GetAttr("script"); !script.IsNull() {
		names = append(names, script.AsString())
	}
	for _, name := range names {
		content, err := files.ReadFile(name)
		if err != nil {
			return nil, fmt.Errorf("failed to open the script %q: %w", name, err)
		}
		scripts = append(scripts, string(content))
	}
	return func(h *host) error {
		for _, script := range scripts {
			if err := h.runScript(script); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// host is a machine that we are logged in to.
type host struct {
	connection
	client *ssh.Client
	out    *output
	// forwards says that its commands may use our agent.
	forwards bool
}

// quote makes a path one word of a command. One that starts with "~/" still starts at home.
func (h *host) quote(name string) string {
	if h.windows() {
		return `"` + strings.ReplaceAll(name, `"`, "") + `"`
	}
	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	home := ""
	if rest, ok := strings.CutPrefix(name+"/", "~/"); ok {
		home = "~/"
		name = strings.TrimSuffix(rest, "/")
	}
	return home + "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

func (h *host) write(name, mode, content string) error {
	return h.scp("", name, func(u *upload) error {
		return u.file(path.Base(name), mode, int64(len(content)), strings.NewReader(content))
	})
}

func (h *host) runScript(script string) error {
	name := "/tmp/terraform_%RAND%.sh"
	if h.windows() {
		name = "C:/windows/temp/terraform_%RAND%.cmd"
	}
	name = strings.ReplaceAll(cmp.Or(h.connection["script_path"], name), "%RAND%", strconv.Itoa(int(rand.Int32())))
	command := h.quote(name)
	if !h.windows() {
		if !strings.HasPrefix(script, "#!") {
			script = "#!/bin/sh\n" + script
		}
		if !strings.Contains(name, "/") {
			command = "./" + command
		}
		command = "chmod u+x " + command + " && " + command
	}
	if err := h.write(name, "0700", script); err != nil {
		return err
	}
	err := h.run(command)
	// It may hold secrets. A script that has shut the host down leaves no way to empty it.
	_ = h.write(name, "0700", "")
	if err != nil {
		return fmt.Errorf("error executing %q: %w", name, err)
	}
	return nil
}

func (h *host) run(command string) error {
	session, err := h.client.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	if h.forwards {
		_ = agent.RequestAgentForwarding(session) // A host may forbid it, and most commands do not care.
	}
	// sudo may insist on a terminal, and with one a hang-up ends the command.
	if !h.windows() {
		if err := session.RequestPty("xterm", 80, 40, ssh.TerminalModes{ssh.ECHO: 0}); err != nil {
			return err
		}
	}
	r, w := io.Pipe()
	session.Stdout = w
	session.Stderr = w
	var shown sync.WaitGroup
	shown.Go(func() { h.out.copy(r) })
	err = session.Run(command)
	w.Close()
	shown.Wait()
	return err
}
