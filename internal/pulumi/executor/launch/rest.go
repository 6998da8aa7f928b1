package launch

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
)

//go:embed rest.js
var restScript []byte

// rest is the other end of rest.js.
type rest struct {
	listener net.Listener
	// connected is closed once conn is set.
	connected chan struct{}
	// mu keeps to one question at a time.
	mu   sync.Mutex
	conn net.Conn
}

// watchRest returns the variables with which a plugin on Node reports to the rest.
func (l *Launcher) watchRest() (*rest, []string, error) {
	script, err := l.temporary("rest.js")
	if err != nil {
		return nil, nil, err
	}
	if err := os.WriteFile(script, restScript, 0o600); err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	r := &rest{listener: listener, connected: make(chan struct{})}
	go r.accept()
	options := l.getenv("NODE_OPTIONS")
	return r, []string{
		fmt.Sprintf(`NODE_OPTIONS=%s --require "%s"`, options, filepath.ToSlash(script)),
		"FLOTILLA_NODE_OPTIONS=" + options,
		fmt.Sprint("FLOTILLA_REST_PORT=", listener.Addr().(*net.TCPAddr).Port),
	}, nil
}

func (r *rest) accept() {
	defer r.listener.Close()
	if conn, err := r.listener.Accept(); err == nil {
		r.conn = conn
		close(r.connected)
	}
}

// connection returns nil unless the plugin has reported.
func (r *rest) connection() net.Conn {
	if r == nil {
		return nil
	}
	select {
	case <-r.connected:
		return r.conn
	default:
		return nil
	}
}

func (r *rest) close() {
	if r != nil {
		r.listener.Close()
	}
	if conn := r.connection(); conn != nil {
		conn.Close()
	}
}

// TellsRest reports whether AwaitRest can be used.
func (p *Plugin) TellsRest() bool { return p.rest.connection() != nil }

// AwaitRest returns nil when the plugin has no timer, process or request under way.
func (p *Plugin) AwaitRest(ctx context.Context) error {
	answered := make(chan error, 1)
	// The question ends with the plugin at the latest.
	go func() {
		p.rest.mu.Lock()
		defer p.rest.mu.Unlock()
		mark := []byte{'?'}
		_, err := p.rest.conn.Write(mark)
		if err == nil {
			_, err = p.rest.conn.Read(mark)
		}
		answered <- err
	}()
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// runsOnNode reports whether a command is Node, or a script that names it.
func runsOnNode(command string) bool {
	if name := filepath.Base(command); name == "node" || name == "node.exe" {
		return true
	}
	f, err := os.Open(command)
	if err != nil {
		return false
	}
	defer f.Close()
	// What cannot be read is no script.
	start, _ := io.ReadAll(io.LimitReader(f, 4096))
	return bytes.HasPrefix(start, []byte("#!")) && bytes.Contains(start, []byte("node"))
}
