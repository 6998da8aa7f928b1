package http

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/net/http/httpguts"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// endpoint is where one kind of request goes. It has no URL if it is not configured.
type endpoint struct {
	method string
	url    *url.URL
}

// variable names the environment variable that stands in for a setting.
func variable(name string) string { return "TF_HTTP_" + strings.ToUpper(name) }

func text(v settings.Values, name string) string { return v.String(name, variable(name)) }

func newEndpoint(v settings.Values, address, method, usual string) endpoint {
	e := endpoint{method: cmp.Or(text(v, method), usual)}
	if text(v, address) == "" {
		return e
	}
	var err error
	e.url, err = url.Parse(text(v, address))
	if err != nil || e.url.Host == "" || e.url.Scheme != "http" && e.url.Scheme != "https" {
		v.Invalid(address, "must be a URL that starts with http:// or https://")
	}
	return e
}

type client struct {
	http    *http.Client
	retries *retryablehttp.Client
	headers http.Header
}

func newClient(v settings.Values) *client {
	count := func(name string, fallback int) int { return v.Count(name, fallback, variable(name)) }
	transport := stored.Transport(v)
	transport.TLSClientConfig = tlsConfig(v)
	c := &client{http: &http.Client{Transport: transport}, headers: headers(v)}
	c.retries = &retryablehttp.Client{
		HTTPClient:   c.http,
		RetryMax:     count("retry_max", 2),
		RetryWaitMin: time.Duration(count("retry_wait_min", 1)) * time.Second,
		RetryWaitMax: time.Duration(count("retry_wait_max", 30)) * time.Second,
		CheckRetry:   retryablehttp.DefaultRetryPolicy,
		Backoff:      retryablehttp.DefaultBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	return c
}

func headers(v settings.Values) http.Header {
	all := http.Header{}
	for name, value := range v.Map("headers") {
		switch canonical := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || strings.TrimSpace(value) == "":
			v.Invalid("headers", "has %q, whose name or value is empty or not allowed in HTTP", name)
		case canonical == "Content-Type", canonical == "Content-Md5":
			v.Invalid("headers", "cannot set %q, which belongs to the protocol", name)
		}
		all.Set(name, value)
	}
	if user := text(v, "username"); user != "" {
		if all.Get("Authorization") != "" {
			v.Invalid("headers", `cannot set "Authorization" together with "username"`)
		}
		(&http.Request{Header: all}).SetBasicAuth(user, text(v, "password"))
	}
	return all
}

func tlsConfig(v settings.Values) *tls.Config {
	config := &tls.Config{InsecureSkipVerify: v.Bool("skip_cert_verification", false)}
	if authority := text(v, "client_ca_certificate_pem"); authority != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(authority)) {
			v.Invalid("client_ca_certificate_pem", "holds no certificate in PEM form")
		}
	}
	certificate := text(v, "client_certificate_pem")
	key := text(v, "client_private_key_pem")
	if certificate+key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			v.Invalid("client_certificate_pem", `and "client_private_key_pem" must be a certificate and its key: %v`, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

type answer struct {
	to     string
	status int
	body   []byte
}

func (c *client) send(ctx context.Context, to endpoint, body []byte) (answer, error) {
	a := answer{to: to.method + " " + redact(to.url)}
	request, err := retryablehttp.NewRequestWithContext(ctx, to.method, to.url.String(), body)
	if err != nil {
		return a, fmt.Errorf("%s: %w", a.to, err)
	}
	request.Header = c.headers.Clone()
	if len(body) > 0 {
		sum := md5.Sum(body)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
	}
	response, err := c.retries.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL may hold a secret
	}
	if err != nil {
		return a, fmt.Errorf("%s: %w", a.to, err)
	}
	defer response.Body.Close()
	// net/http follows some redirects with a GET, whose success would pass for a write's.
	if response.Request.Method != to.method {
		return a, fmt.Errorf("%s: the server redirects to %s; use that address", a.to, redact(response.Request.URL))
	}
	a.status = response.StatusCode
	if a.body, err = io.ReadAll(response.Body); err != nil {
		return a, fmt.Errorf("%s: %w", a.to, err)
	}
	return a, nil
}

// refusal is the error for an answer that the protocol does not provide for.
func (a answer) refusal() error {
	switch a.status {
	case http.StatusUnauthorized:
		return fmt.Errorf(`%s: 401 Unauthorized; check "username", "password" and "headers"`, a.to)
	case http.StatusForbidden:
		return fmt.Errorf("%s: 403 Forbidden: %w", a.to, backend.ErrDenied)
	}
	return fmt.Errorf("%s: %d %s", a.to, a.status, http.StatusText(a.status))
}
