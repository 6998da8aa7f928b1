//go:build realtools

package realworld

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// moto is a mock of AWS behind a proxy. The provider sends everything there,
// even what it addresses to another host, so nothing leaves this machine.
type moto struct {
	t   testing.TB
	url string
}

// startMoto starts the mock. Each request passes through around, if there is one.
func startMoto(t testing.TB, around func(form url.Values, forward func())) *moto {
	t.Helper()
	address := harness.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	harness.Start(t, t.TempDir(), harness.Environ(t, "MOTO_EC2_LOAD_DEFAULT_AMIS=false"),
		harness.Tool(t, "realworld/bin/moto_server"), "-H", host, "-p", port).WaitFor("Running on")

	backend := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address }}
	var alone sync.Mutex // moto does not guard its data
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Method == http.MethodConnect {
			http.Error(w, "only plain requests are passed on", http.StatusForbidden)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward := func() {
			alone.Lock()
			defer alone.Unlock()
			backend.ServeHTTP(w, r)
		}
		if form, _ := url.ParseQuery(string(body)); around != nil {
			around(form, forward)
		} else {
			forward()
		}
	}))
	t.Cleanup(proxy.Close)
	return &moto{t, proxy.URL}
}

func (m *moto) env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + m.url, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"HTTP_PROXY=" + m.url, "HTTPS_PROXY=" + m.url, "NO_PROXY=", "no_proxy=",
	}
}

// call does what someone at the console would, and returns the answer.
func (m *moto) call(service, method, path, form string) string {
	m.t.Helper()
	request, err := http.NewRequestWithContext(m.t.Context(), method, m.url+path, strings.NewReader(form))
	check(m.t, err)
	// moto finds the service in the credential's scope, and checks no signature.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	check(m.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(m.t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		m.t.Fatalf("%s %s: %s", service, form, answer)
	}
	return string(answer)
}

func (m *moto) ec2(form string) string {
	m.t.Helper()
	return m.call("ec2", http.MethodPost, "/", "Version=2016-11-15&Action="+form)
}
