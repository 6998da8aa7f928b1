package install

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/archive"
	"github.com/flotilla-iac/flotilla/internal/platform/retry"
)

const (
	maxDocument = 16 << 20
	maxArchive  = 4 << 30
	// maxSilence ends a download that has stalled.
	maxSilence = time.Minute
)

var client = &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	// net/http would pass a token on to other ports and to subdomains.
	if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme {
		next.Header.Del("Authorization")
	}
	return nil
}}

type request struct{ url, authorization string }

// requestError says that a server did not give a file. status is 0 if it gave no whole answer.
type requestError struct {
	error
	status int
}

func (e *requestError) Unwrap() error { return e.error }

func statusOf(err error) int {
	if failed, ok := errors.AsType[*requestError](err); ok {
		return failed.status
	}
	return http.StatusOK
}

func (r request) decode(ctx context.Context, into any) error {
	var body bytes.Buffer
	err := r.repeat(ctx, func(r request) error {
		body.Reset()
		return r.get(ctx, "application/json", &body, maxDocument)
	})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body.Bytes(), into); err != nil {
		return fmt.Errorf("reading the answer of %s: %w", Redact(r.url), err)
	}
	return nil
}

// unpack downloads a plugin's archive, and unpacks it only if it has the checksum.
func (r request) unpack(ctx context.Context, p Plugin, dir string) error {
	f, err := os.CreateTemp("", "flotilla-plugin-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	err = r.repeat(ctx, func(r request) error {
		if err := f.Truncate(0); err != nil {
			return err
		}
		return r.get(ctx, "application/octet-stream", io.NewOffsetWriter(f, 0), maxArchive)
	})
	if err != nil {
		return err
	}
	if err = verify(f, p.Checksum); err == nil {
		err = archive.Unpack(f, "tar.gz", dir, limits)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", Redact(r.url), err)
	}
	return nil
}

// repeat tries again after a failure that may pass, and without the token if that is
// refused: one that is meant for another repository must not keep a public file from us.
func (r request) repeat(ctx context.Context, try func(request) error) error {
	rule := retry.Rule{Pause: 250 * time.Millisecond, Tries: 4, If: func(err error) bool {
		status := statusOf(err)
		return status == 0 || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	}}
	err := rule.Do(ctx, func() error { return try(r) })
	if status := statusOf(err); r.authorization != "" && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		if (request{url: r.url}).repeat(ctx, try) == nil {
			return nil
		}
	}
	return err
}

func (r request) get(ctx context.Context, accept string, to io.Writer, limit int64) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("the server sent nothing for %s", maxSilence)) })
	defer silence.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return errors.New("the plugin's server is not a URL")
	}
	req.Header.Set("User-Agent", "Flotilla")
	req.Header.Set("Accept", accept)
	// The checksum is that of the archive, which a server may label as a compressed tar file.
	req.Header.Set("Accept-Encoding", "identity")
	if r.authorization != "" {
		req.Header.Set("Authorization", r.authorization)
	}
	failed := func(status int, err error) error {
		return &requestError{fmt.Errorf("getting %s: %w", Redact(r.url), err), status}
	}
	resp, err := client.Do(req)
	if err != nil {
		return failed(0, errors.Unwrap(err)) // The outer error repeats the address, with its login.
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return failed(resp.StatusCode, errors.New(resp.Status))
	}
	n, err := io.Copy(to, io.TeeReader(io.LimitReader(resp.Body, limit), postpone{silence}))
	if err != nil {
		return failed(0, err)
	}
	if n == limit {
		return fmt.Errorf("%s is larger than %d MiB", Redact(r.url), limit>>20)
	}
	return nil
}

// postpone starts a timer anew whenever it is written to.
type postpone struct{ *time.Timer }

func (p postpone) Write(data []byte) (int, error) {
	p.Reset(maxSilence)
	return len(data), nil
}
