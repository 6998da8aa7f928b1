package vcd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// apiVersion is that of Cloud Director 10.4.
	apiVersion = "37.0"

	requestTimeout = 5 * time.Minute
	largestAnswer  = 64 << 20
	// readTries is how often a read may fail in a row, a poll period apart.
	readTries = 120
)

type client struct {
	settings
	http *http.Client
	base *url.URL
	poll time.Duration

	bearer     string
	ownSession bool
	// tenant is the id of the organisation in which a system administrator acts.
	tenant string
}

func newClient(s settings, poll time.Duration) (*client, error) {
	base, err := url.Parse(s.URL)
	if err != nil || base.Host == "" {
		return nil, errors.New("the provider's url, or VCD_URL, must be like https://vcd.example.com/api")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: *s.Unverified}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{settings: s, base: base, poll: poll, http: &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: stay}}, nil
}

// apiError is an answer that is not a success.
type apiError struct {
	status  int
	Message string `xml:"message,attr" json:"message"`
	Code    string `xml:"minorErrorCode,attr" json:"minorErrorCode"`
}

func (e *apiError) Error() string {
	return fmt.Sprintf("Cloud Director answered %d: %s", e.status, cmp.Or(e.Message, http.StatusText(e.status)))
}

// refused reports whether an error proves that the request had no effect.
func refused(err error) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.status/100 == 4 && e.status != http.StatusRequestTimeout
}

// send makes one request. Of an href it takes only the path and query, so that
// the credentials go to the configured server and no other.
func (c *client) send(ctx context.Context, method, href string, body []byte, adjust func(*http.Request)) (http.Header, []byte, error) {
	target, err := url.Parse(href)
	if err != nil {
		return nil, nil, err
	}
	target.Scheme, target.Host, target.User, target.Opaque = c.base.Scheme, c.base.Host, nil, ""
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	accept := "application/json"
	if strings.HasPrefix(target.Path, "/api/") {
		accept = "application/*+xml"
	}
	request.Header.Set("Accept", accept+";version="+apiVersion)
	request.Header.Set("Authorization", "Bearer "+c.bearer)
	if c.tenant != "" && strings.HasPrefix(target.Path, "/api/") {
		request.Header.Set("X-VMWARE-VCLOUD-TENANT-CONTEXT", c.tenant)
	}
	if adjust != nil {
		adjust(request)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	if response.StatusCode/100 != 2 {
		failure := &apiError{status: response.StatusCode}
		if xml.Unmarshal(data, failure) != nil {
			_ = json.Unmarshal(data, failure) // Failing both, the status speaks.
		}
		return nil, nil, failure
	}
	return response.Header, data, err
}

// get reads an entity, through outages and an expired session.
func (c *client) get(ctx context.Context, href string, into any) error {
	renewed := false
	for try := 1; ; try++ {
		_, data, err := c.send(ctx, http.MethodGet, href, nil, nil)
		e, _ := errors.AsType[*apiError](err)
		switch {
		case err == nil:
			return xml.Unmarshal(data, into)
		case e != nil && e.status == http.StatusUnauthorized && !renewed:
			// A refused login is not repeated: that could lock the account.
			loginErr := c.login(ctx)
			renewed = loginErr == nil || refused(loginErr)
		case refused(err) && e.status != http.StatusTooManyRequests:
			return err
		}
		if try == readTries || !c.pause(ctx) {
			return err
		}
	}
}

func (c *client) pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(c.poll):
		return true
	}
}

type task struct {
	Href   string   `xml:"href,attr"`
	Status string   `xml:"status,attr"`
	Error  apiError `xml:"Error"`
}

// start posts an action, and again only while it is refused for a busy entity.
func (c *client) start(ctx context.Context, href, contentType string, body []byte) (t task, err error) {
	for try := 1; ; try++ {
		var data []byte
		_, data, err = c.send(ctx, http.MethodPost, href, body, func(r *http.Request) {
			if contentType != "" {
				r.Header.Set("Content-Type", contentType)
			}
		})
		if err == nil {
			return t, xml.Unmarshal(data, &t)
		}
		if e, _ := errors.AsType[*apiError](err); !refused(err) || e.Code != "BUSY_ENTITY" || try == readTries || !c.pause(ctx) {
			return t, err
		}
	}
}

// follow waits for a task's end. It returns why the task failed, if it did, or
// else an error if its end was not seen.
func (c *client) follow(ctx context.Context, t task) (failure string, err error) {
	for href := t.Href; ; {
		switch t.Status {
		case "success":
			return "", nil
		case "error", "canceled", "aborted":
			return cmp.Or(t.Error.Message, "the task ended as "+t.Status), nil
		}
		if href == "" {
			return "", errors.New("the answer names no task")
		}
		if !c.pause(ctx) {
			return "", ctx.Err()
		}
		if err := c.get(ctx, href, &t); err != nil {
			return "", fmt.Errorf("following the task %s: %w", href, err)
		}
	}
}
