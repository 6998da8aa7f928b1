// Package kms wraps and unwraps data keys with a key that never leaves its service: AWS KMS,
// Google Cloud KMS, Azure Key Vault, or the transit engine of Vault and OpenBao. The caller
// signs in, since each language has its own settings for that. Only the command line links it.
package kms

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// Key is a key in a service. What Wrap gives is the service's own ciphertext, so other tools can unwrap it.
type Key interface {
	Wrap(ctx context.Context, dataKey []byte) ([]byte, error)
	Unwrap(ctx context.Context, wrapped []byte) ([]byte, error)
}

const (
	maxAnswer = 1 << 20
	maxWait   = time.Minute
)

// post makes one call of a JSON API, and repeats it while the service is busy.
// Two calls each are not worth linking the SDKs of Google and Vault.
func post(ctx context.Context, client *http.Client, address string, header http.Header, question, answer any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Content-Type", "application/json")

	patient := retryablehttp.NewClient()
	patient.HTTPClient = cmp.Or(client, patient.HTTPClient)
	patient.Logger = nil
	patient.RetryMax = 2
	patient.RetryWaitMin = 250 * time.Millisecond
	patient.ErrorHandler = retryablehttp.PassthroughErrorHandler
	response, err := patient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, reason(data))
	}
	if json.Unmarshal(data, answer) != nil {
		return fmt.Errorf("%s does not answer as a key service does", request.URL.Host)
	}
	return nil
}

// reason finds the words in Google's or Vault's answer to a call that failed.
func reason(answer []byte) string {
	var failure struct {
		Error  struct{ Message string }
		Errors []string
	}
	_ = json.Unmarshal(answer, &failure) // a proxy's page has none
	return cmp.Or(failure.Error.Message, strings.Join(failure.Errors, "; "), "no reason was given")
}

// got names the key in a call's error. An answer that lacks what was asked for is an error too.
func got(key string, data []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("%s: the answer is empty", key)
	}
	return data, nil
}
