// Package registry speaks the protocols by which providers and modules are
// found: service discovery, the two registry protocols and the network mirror's.
package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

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
	// tokens maps hosts to their tokens.
	tokens sync.Map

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

// Document is a small answer.
type Document struct {
	// URL is where it came from, after redirects.
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// Get reads a small document, with the token of tokenHost unless that is empty.
func (c *Client) Get(ctx context.Context, u *url.URL, tokenHost string) (Document, error) {
	var doc Document
	err := c.do(ctx, request{
		url: u, tokenHost: tokenHost, retries: c.config.RegistryRetries, silence: c.config.RegistryTimeout, limit: maxDocument,
		read: func(response *http.Response, body io.Reader) error {
			content, err := io.ReadAll(body)
			doc = Document{response.Request.URL, response.Header, content}
			return err
		},
	})
	return doc, err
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

// Download is a large file to be fetched.
type Download struct {
	URL *url.URL
	// TokenHost, unless empty, is the host whose token is sent.
	TokenHost string
	// Retries, if set, takes the place of the CLI configuration's number.
	Retries *int
}

// Download makes what a URL serves the content of a file.
func (c *Client) Download(ctx context.Context, d Download, to *os.File) error {
	retries := cmp.Or(d.Retries, &c.config.DownloadRetries)
	return c.do(ctx, request{
		url: d.URL, tokenHost: d.TokenHost, retries: *retries, silence: maxSilence, limit: maxDownload,
		read: func(_ *http.Response, body io.Reader) error {
			// An earlier try may have left a part.
			if err := to.Truncate(0); err != nil {
				return err
			}
			_, err := io.Copy(io.NewOffsetWriter(to, 0), body)
			return err
		},
	})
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

// LoginService is how a host hands out tokens, by OAuth 2.0.
type LoginService struct {
	Client string   `json:"client"`
	Grants []string `json:"grant_types"`
	// Authorize and Token are absolute URLs.
	Authorize string   `json:"authz"`
	Token     string   `json:"token"`
	Scopes    []string `json:"scopes"`
	// Ports, unless empty, are the first and last that the host redirects to.
	Ports []uint16 `json:"ports"`
}

// LoginService gives nil for a host that has none.
func (c *Client) LoginService(ctx context.Context, host string) (*LoginService, error) {
	s, err := c.discover(ctx, host)
	if err != nil || s.urls["login.v1"] == nil {
		return nil, err
	}
	text, err := json.Marshal(s.urls["login.v1"])
	if err != nil {
		return nil, err
	}
	service := new(LoginService)
	if err := json.Unmarshal(text, service); err != nil {
		return nil, fmt.Errorf("the service login.v1 of %s is not what the protocol says: %w", host, err)
	}
	for _, link := range []*string{&service.Authorize, &service.Token} {
		u, err := resolve(s.base, *link)
		if err != nil {
			return nil, err
		}
		*link = u.String()
	}
	return service, nil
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
