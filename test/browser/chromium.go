// Package browser drives a real Chromium for tests, over its debugging pipe, and starts
// the "flotilla ui" that it looks at. Chromium can reach nothing but loopback.
package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// Browser is one tab of a Chromium of its own. The test fails if a script throws, or if
// the page tries what its security policy forbids.
type Browser struct {
	t       testing.TB
	orders  *os.File
	answers chan message
	session string
	lastID  int

	mu         sync.Mutex
	complaints []string
}

type message struct {
	ID      int             `json:"id,omitempty"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

type params = map[string]any

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start starts a browser that ends with the test.
func Start(t testing.TB) *Browser {
	t.Helper()
	// Not t.TempDir: Chromium's helpers may write there for a moment after it has ended.
	profile, err := os.MkdirTemp("", "chromium-")
	check(t, err)
	cmd := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--remote-debugging-pipe",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirOrders, orders, err := os.Pipe()
	check(t, err)
	answers, theirAnswers, err := os.Pipe()
	check(t, err)
	cmd.ExtraFiles = []*os.File{theirOrders, theirAnswers}
	process, err := proc.StartCommand(cmd)
	if err != nil {
		t.Fatalf("chromium, which `make tools` installs: %v", err)
	}
	check(t, theirOrders.Close())
	check(t, theirAnswers.Close())

	b := &Browser{t: t, orders: orders, answers: make(chan message, 1)}
	go b.read(answers)
	t.Cleanup(func() {
		_ = orders.Close() // that ends Chromium
		process.KillAfter(10 * time.Second)
		<-process.Done()
		_ = os.RemoveAll(profile)
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, complaint := range b.complaints {
			t.Errorf("the browser complains: %s", complaint)
		}
	})
	b.openTab()
	return b
}

func (b *Browser) openTab() {
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Runtime.enable", nil, nil)
	b.call("Log.enable", nil, nil)
	b.call("Emulation.setFocusEmulationEnabled", params{"enabled": true}, nil)
	b.Resize(1280, 800)
}

func (b *Browser) read(answers *os.File) {
	defer answers.Close()
	defer close(b.answers)
	for reader := bufio.NewReader(answers); ; {
		data, err := reader.ReadBytes(0)
		var m message
		if err != nil || json.Unmarshal(data[:len(data)-1], &m) != nil {
			return
		}
		forbidden := m.Method == "Log.entryAdded" && strings.Contains(string(m.Params), `"source":"security"`)
		switch {
		case m.ID != 0:
			b.answers <- m
		case forbidden || m.Method == "Runtime.exceptionThrown":
			b.mu.Lock()
			b.complaints = append(b.complaints, string(m.Params))
			b.mu.Unlock()
		}
	}
}

func (b *Browser) call(method string, with params, result any) {
	b.t.Helper()
	check(b.t, b.try(method, with, result))
}

func (b *Browser) try(method string, with params, result any) error {
	b.lastID++
	order, err := json.Marshal(struct {
		message
		Params params `json:"params,omitempty"`
	}{message{ID: b.lastID, Session: b.session, Method: method}, with})
	if err != nil {
		return err
	}
	if _, err := b.orders.Write(append(order, 0)); err != nil {
		return err
	}
	select {
	case m, open := <-b.answers:
		switch {
		case !open:
			b.t.Fatalf("Chromium has ended before %s", method)
		case m.Error != nil:
			return fmt.Errorf("%s: %s", method, m.Error)
		case result != nil:
			return json.Unmarshal(m.Result, result)
		}
	case <-time.After(harness.Patience):
		b.t.Fatalf("Chromium does not answer %s", method)
	}
	return nil
}
