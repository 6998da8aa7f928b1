// Package registry speaks the protocols by which providers and modules are
// found: service discovery, the two registry protocols and the network mirror's.
package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
)

// ErrNotFound is a server's word that it has no such thing.
var ErrNotFound = errors.New("not found")

const (
	maxDocument = 16 << 20
	maxDownload = 4 << 30
	// maxSilence ends a download that has stalled.
	maxSilence = time.Minute
)

// Client makes requests with the credentials of a CLI configuration. It is safe
// for concurrent use.
type Client struct {
	config *cliconfig.Config
	http   *http.Client

	mu         sync.Mutex
	discovered map[string]services
}

// New returns a client. A nil transport means http.DefaultTransport.
func New(config *cliconfig.Config, transport http.RoundTripper) *Client {
	return &Client{
		config:     config,
		http:       &http.Client{Transport: transport, CheckRedirect: checkRedirect},
		discovered: map[string]services{},
	}
}

// checkRedirect is stricter than net/http, which passes a token on to other
// ports and to subdomains.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme {
		next.Header.Del("Authorization")
	}
	return nil
}

// Redact gives a URL without the parts that may hold a secret.
func Redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func (c *Client) setting(name string, fallback int) int {
	if n, err := strconv.Atoi(c.config.Env().Get(name)); err == nil && n >= 0 {
		return n
	}
	return fallback
}

// open gets a URL with the token of tokenHost, unless that is empty.
func (c *Client) open(ctx context.Context, u *url.URL, tokenHost string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "Flotilla")
	if tokenHost != "" {
		token, err := c.config.Token(ctx, tokenHost)
		if err != nil {
			return nil, err
		}
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
	}
	var response *http.Response
	var transient bool
	rule := retry.Rule{
		If:    func(error) bool { return transient },
		Pause: 250 * time.Millisecond,
		Tries: 1 + uint(c.setting("TF_REGISTRY_DISCOVERY_RETRY", 1)),
	}
	err = rule.Do(ctx, func() (err error) {
		response, transient, err = c.try(request) //nolint:bodyclose // the caller closes it
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Redact(u), err)
	}
	return response, nil
}

func (c *Client) try(request *http.Request) (_ *http.Response, transient bool, _ error) {
	response, err := c.http.Do(request)
	if err != nil {
		// The wrapper repeats the URL, with its query.
		return nil, true, errors.Unwrap(err)
	}
	code := response.StatusCode
	if code/100 == 2 {
		return response, false, nil
	}
	_ = response.Body.Close()
	switch code {
	case http.StatusNotFound:
		return nil, false, ErrNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, false, fmt.Errorf("%s; give the host's token in a credentials block or a TF_TOKEN_ variable", response.Status)
	default:
		return nil, code >= 500 || code == http.StatusTooManyRequests, errors.New(response.Status)
	}
}

// Document is a small answer.
type Document struct {
	// URL is where it came from, after redirects.
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// Get reads a small document, with the token of tokenHost unless that is empty.
func (c *Client) Get(ctx context.Context, u *url.URL, tokenHost string) (Document, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(max(1, c.setting("TF_REGISTRY_CLIENT_TIMEOUT", 30)))*time.Second)
	defer cancel()
	response, err := c.open(ctx, u, tokenHost)
	if err != nil {
		return Document{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDocument))
	if err != nil {
		return Document{}, fmt.Errorf("%s: %w", Redact(u), err)
	}
	return Document{response.Request.URL, response.Header, body}, nil
}

// getJSON returns the URL that relative links in the answer start from.
func (c *Client) getJSON(ctx context.Context, u *url.URL, tokenHost string, into any) (*url.URL, error) {
	doc, err := c.Get(ctx, u, tokenHost)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(doc.Body, into); err != nil {
		return nil, fmt.Errorf("%s: the answer is not what the protocol says: %w", Redact(u), err)
	}
	return doc.URL, nil
}

// Download copies what a URL serves to a file.
func (c *Client) Download(ctx context.Context, u *url.URL, to *os.File) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(errors.New("the server has stopped sending")) })
	defer silence.Stop()
	response, err := c.open(ctx, u, "")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.MultiWriter(to, heartbeat{silence}), http.MaxBytesReader(nil, response.Body, maxDownload)); err != nil {
		return fmt.Errorf("%s: %w", Redact(u), err)
	}
	return nil
}

type heartbeat struct{ timer *time.Timer }

func (h heartbeat) Write(p []byte) (int, error) {
	h.timer.Reset(maxSilence)
	return len(p), nil
}

type services struct {
	base *url.URL
	urls map[string]any
}

// Service returns the base URL of one of a host's services.
func (c *Client) Service(ctx context.Context, host, name string) (*url.URL, error) {
	s, err := c.discover(ctx, host)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	link, _ := s.urls[name].(string)
	if link == "" {
		return nil, fmt.Errorf("the host %s does not offer the service %s", host, name)
	}
	return resolve(s.base, strings.TrimSuffix(link, "/")+"/")
}

func (c *Client) discover(ctx context.Context, host string) (s services, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.discovered[host]; ok {
		return known, nil
	}
	s.base = &url.URL{Scheme: "https", Host: host, Path: "/.well-known/terraform.json"}
	var configured bool
	if s.urls, configured = c.config.Services[host]; !configured {
		if s.base, err = c.getJSON(ctx, s.base, host, &s.urls); err != nil {
			return services{}, err
		}
	}
	c.discovered[host] = s
	return s, nil
}

// resolve follows a link, which may never lead to this machine's files.
func resolve(base *url.URL, link string) (*url.URL, error) {
	u, err := base.Parse(link)
	if err != nil || link == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return nil, fmt.Errorf("%s gives a link that is not an HTTP URL", Redact(base))
	}
	return u, nil
}
