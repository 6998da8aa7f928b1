package browser

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

var pictures = flag.String("pictures", "", "write a picture of each view of the page, in light, dark and narrow, into this `folder`")

var printedLink = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/#token=(\w+)\n`)

// UI is a running "flotilla ui".
type UI struct {
	*harness.Process
	// URL has no slash at its end.
	URL, Token string

	t testing.TB
}

// Serve starts "flotilla ui" in a project.
func Serve(t testing.TB, p *harness.Project, args ...string) *UI {
	t.Helper()
	process := p.Start(append([]string{"ui", "-open=false"}, args...)...)
	process.WaitFor("until you press Ctrl-C")
	var link []string
	harness.Eventually(t, "the page's link", func() bool {
		link = printedLink.FindStringSubmatch(process.Output())
		return link != nil
	})
	ui := &UI{Process: process, URL: link[1], Token: link[2], t: t}
	t.Cleanup(ui.Stop)
	return ui
}

// Stop is Ctrl-C, and waits for the command to end well.
func (ui *UI) Stop() {
	if !ui.Exited() {
		ui.Interrupt()
		ui.Wait().OK()
	}
}

// Link is the one that the command has printed.
func (ui *UI) Link() string { return ui.URL + "/#token=" + ui.Token }

// Withholds puts a proxy before the command, and fails the test if any answer that passes holds one of the texts.
func (ui *UI) Withholds(secrets ...string) *UI {
	target, err := url.Parse(ui.URL)
	check(ui.t, err)
	var mu sync.Mutex
	var leaks []string
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(answer *http.Response) error {
		body, err := io.ReadAll(answer.Body)
		answer.Body = io.NopCloser(bytes.NewReader(body))
		mu.Lock()
		defer mu.Unlock()
		for _, secret := range secrets {
			if bytes.Contains(body, []byte(secret)) {
				leaks = append(leaks, fmt.Sprintf("%s has sent %q:\n%.2000s", answer.Request.URL, secret, body))
			}
		}
		return err
	}
	server := httptest.NewServer(proxy)
	ui.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		for _, leak := range leaks {
			ui.t.Error(leak)
		}
	})
	ui.URL = server.URL
	return ui
}

// Ask makes a request as the page does, but for the headers that are given in pairs.
func (ui *UI) Ask(method, path string, headers ...string) (status int, body string) {
	ui.t.Helper()
	request, err := http.NewRequestWithContext(ui.t.Context(), method, ui.URL+path, nil)
	check(ui.t, err)
	request.Header.Set("Authorization", "Bearer "+ui.Token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	answer, err := http.DefaultClient.Do(request)
	check(ui.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	check(ui.t, err)
	return answer.StatusCode, string(text)
}

// Await asks for a path until its answer is good and holds all the texts, and decodes that if into is not nil.
func (ui *UI) Await(path string, into any, texts ...string) {
	ui.t.Helper()
	var status int
	var body string
	came := false
	defer func() {
		if !came {
			ui.t.Logf("the last answer was %d: %.2000s", status, body)
		}
	}()
	harness.Eventually(ui.t, fmt.Sprintf("%q in %s", texts, path), func() bool {
		status, body = ui.Ask(http.MethodGet, path)
		came = status == http.StatusOK
		for _, text := range texts {
			came = came && strings.Contains(body, text)
		}
		return came
	})
	if into != nil {
		check(ui.t, json.Unmarshal([]byte(body), into))
	}
}

// Inspect checks what must hold of every view: that it fits a phone, that no user's text has
// become an element, and that nothing has been loaded from elsewhere.
func (b *Browser) Inspect(view string) {
	b.t.Helper()
	shoot := func(kind string) {
		if *pictures != "" {
			b.Eval("new Promise((done) => setTimeout(done, 300))", nil)
			b.Picture(filepath.Join(*pictures, view+"-"+kind+".png"))
		}
	}
	b.Resize(375, 800)
	b.Until("innerWidth === 375 && document.documentElement.scrollWidth <= innerWidth")
	shoot("narrow")
	b.Resize(1280, 800)
	b.Prefer("dark")
	shoot("dark")
	b.Prefer("light")
	shoot("light")
	var foreign []string
	b.Eval(`[...document.querySelectorAll("main :is(img, script, iframe, b)")].map((e) => e.outerHTML)
		.concat(performance.getEntriesByType("resource").map((r) => r.name).filter((name) => !name.startsWith(location.origin + "/")))`, &foreign)
	if len(foreign) > 0 {
		b.t.Errorf("the view %s has %q", view, foreign)
	}
}
