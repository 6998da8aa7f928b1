package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	// The pause before another try doubles from firstPause, unless the server names
	// its own. No server is waited for longer than longestPause.
	firstPause   = 500 * time.Millisecond
	longestPause = 2 * time.Minute
)

// request is a GET that is repeated while it fails for a reason that time may mend.
type request struct {
	url *url.URL
	// tokenHost, unless empty, is the host whose token is sent.
	tokenHost string
	retries   int
	// silence ends a try in which the server has sent nothing for that long.
	silence time.Duration
	limit   int64
	// read takes a successful answer. It is called anew for each try.
	read func(response *http.Response, body io.Reader) error
}

// transient is a failure that is worth another try. response may be nil.
type transient struct {
	error
	response *http.Response
}

func (t transient) Unwrap() error { return t.error }

func (c *Client) do(ctx context.Context, r request) error {
	token, err := c.token(ctx, r.tokenHost)
	if err != nil {
		return err
	}
	for tries := 0; ; tries++ {
		err := c.try(ctx, r, token)
		if err == nil {
			return nil
		}
		failure, again := errors.AsType[transient](err)
		if !again || tries >= r.retries {
			return fmt.Errorf("%s: %w", Redact(r.url), err)
		}
		pause := retryablehttp.DefaultBackoff(firstPause, longestPause, tries, failure.response)
		select {
		case <-time.After(min(pause, longestPause)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Anonymous has no token sent to a host.
func (c *Client) Anonymous(host string) { c.tokens.Store(host, "") }

// token asks for each host only once, since a credentials helper may be slow or ask the user.
func (c *Client) token(ctx context.Context, host string) (string, error) {
	if host == "" {
		return "", nil
	}
	if known, ok := c.tokens.Load(host); ok {
		return known.(string), nil
	}
	token, err := c.config.Token(ctx, host)
	if err == nil {
		c.tokens.Store(host, token)
	}
	return token, err
}

func (c *Client) try(ctx context.Context, r request, token string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(r.silence, func() { cancel(fmt.Errorf("the server has sent nothing for %s", r.silence)) })
	defer watchdog.Stop()
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url.String(), nil)
	if err != nil {
		return err
	}
	get.Header.Set("User-Agent", "Flotilla")
	if token != "" {
		get.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(get)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted
	}
	if err != nil {
		// The wrapper repeats the URL, with its query.
		return transient{error: errors.Unwrap(err)}
	}
	defer response.Body.Close()
	if err := checkStatus(response); err != nil {
		return err
	}
	body := watchedBody{response.Body, func() { watchdog.Reset(r.silence) }}
	return r.read(response, http.MaxBytesReader(nil, body, r.limit))
}

func checkStatus(response *http.Response) error {
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusNotFound:
		return ErrNotFound
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("%s; run \"flotilla login HOST\", or give the host's token in a credentials block, a TF_TOKEN_ variable "+
			"or a credentials helper that is installed", response.Status)
	case code == http.StatusTooManyRequests || code >= 500 && code != http.StatusNotImplemented:
		return transient{errors.New(response.Status), response}
	default:
		// Terragrunt's provider cache looks for "423 Locked" in our output.
		return errors.New(response.Status)
	}
}

// watchedBody tells of progress, and marks a connection that breaks as worth another try.
type watchedBody struct {
	io.ReadCloser
	progress func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.progress()
	if err != nil && !errors.Is(err, io.EOF) {
		err = transient{error: err}
	}
	return n, err
}
