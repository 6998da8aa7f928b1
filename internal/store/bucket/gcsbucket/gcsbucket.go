// Package gcsbucket makes the requests to Cloud Storage. It uses the SDK's plain REST
// client, which links a small part of what the one for gRPC does.
package gcsbucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
)

// Bucket is a bucket.Bucket. A document's version is its generation.
type Bucket struct {
	Objects    *storage.ObjectsService
	Name       string
	Encryption Encryption
}

// Encryption has one of its keys, or neither.
type Encryption struct {
	CustomerKey []byte
	KMSKey      string
}

func (e Encryption) addTo(header http.Header) {
	if e.CustomerKey == nil {
		return
	}
	sum := sha256.Sum256(e.CustomerKey)
	header.Set("X-Goog-Encryption-Algorithm", "AES256")
	header.Set("X-Goog-Encryption-Key", base64.StdEncoding.EncodeToString(e.CustomerKey))
	header.Set("X-Goog-Encryption-Key-Sha256", base64.StdEncoding.EncodeToString(sum[:]))
}

// URL names an object.
func (b *Bucket) URL(key string) string { return "gs://" + b.Name + "/" + key }

func status(err error) int {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return answer.Code
	}
	return 0
}

// do makes a request, a few times if need be. An object takes only one write a second.
func (b *Bucket) do(ctx context.Context, key string, request func() error) error {
	passing := func(err error) bool {
		code := status(err)
		return code == 0 || code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	}
	err := retry.Rule{If: passing, Pause: 500 * time.Millisecond, Tries: 5}.Do(ctx, request)
	switch {
	case err == nil:
		return nil
	case status(err) == http.StatusPreconditionFailed:
		return backend.Changed(b.URL(key))
	case status(err) == http.StatusForbidden:
		return fmt.Errorf("%s: %w: %w", b.URL(key), backend.ErrDenied, err)
	}
	return fmt.Errorf("%s: %w", b.URL(key), err)
}

// noObject is false for a missing bucket, which must not pass for an empty state.
func noObject(err error) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == http.StatusNotFound && !strings.Contains(answer.Body, "bucket does not exist")
}

// Get gives a document without a version if there is no such object.
func (b *Bucket) Get(ctx context.Context, key string) (found backend.Document, err error) {
	err = b.do(ctx, key, func() error {
		call := b.Objects.Get(b.Name, key).Context(ctx)
		b.Encryption.addTo(call.Header())
		response, err := call.Download()
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if found.Version = response.Header.Get("X-Goog-Generation"); found.Version == "" {
			return errors.New("the answer does not give the object's generation")
		}
		found.Data, err = io.ReadAll(response.Body)
		return err
	})
	if noObject(err) {
		return backend.Document{}, nil
	}
	if err != nil {
		return backend.Document{}, err
	}
	return found, nil
}

// Put writes an object, whatever is there.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	_, err := b.put(ctx, key, data, nil)
	return err
}

// Create writes an object that is not there yet.
func (b *Bucket) Create(ctx context.Context, key string, data []byte) error {
	_, err := b.put(ctx, key, data, new(int64))
	return err
}

// Replace writes an object over a generation, or where there is none.
func (b *Bucket) Replace(ctx context.Context, key string, data []byte, previous string) (string, error) {
	generation, err := strconv.ParseInt(cmp.Or(previous, "0"), 10, 64)
	if err != nil {
		return "", backend.Changed(b.URL(key))
	}
	written, err := b.put(ctx, key, data, &generation)
	if !errors.Is(err, backend.ErrChanged) {
		return written, err
	}
	// The answer to an earlier try may have been lost.
	there, readErr := b.Get(ctx, key)
	if readErr != nil {
		return "", readErr
	}
	if there.Version == "" || !bytes.Equal(there.Data, data) {
		return "", err
	}
	return there.Version, nil
}

func (b *Bucket) put(ctx context.Context, key string, data []byte, generation *int64) (written string, err error) {
	sum := md5.Sum(data)
	err = b.do(ctx, key, func() error {
		call := b.Objects.Insert(b.Name, &storage.Object{Name: key, Md5Hash: base64.StdEncoding.EncodeToString(sum[:])}).
			Media(bytes.NewReader(data), googleapi.ContentType("application/json"), googleapi.ChunkSize(0)).
			Context(ctx)
		if generation != nil {
			call.IfGenerationMatch(*generation)
		}
		b.Encryption.addTo(call.Header())
		if b.Encryption.KMSKey != "" {
			call.KmsKeyName(b.Encryption.KMSKey)
		}
		object, err := call.Do()
		if err == nil {
			written = strconv.FormatInt(object.Generation, 10)
		}
		return err
	})
	return written, err
}

// DeleteVersion removes an object, only in one generation if that is given.
func (b *Bucket) DeleteVersion(ctx context.Context, key, only string) error {
	err := b.do(ctx, key, func() error {
		call := b.Objects.Delete(b.Name, key).Context(ctx)
		if generation, err := strconv.ParseInt(only, 10, 64); err == nil {
			call.IfGenerationMatch(generation)
		}
		return call.Do()
	})
	if noObject(err) {
		return nil
	}
	return err
}

// Delete removes objects.
func (b *Bucket) Delete(ctx context.Context, keys ...string) error {
	return bucket.DeleteEach(ctx, keys, func(ctx context.Context, key string) error { return b.DeleteVersion(ctx, key, "") })
}

// List gives the objects under a prefix, without it.
func (b *Bucket) List(ctx context.Context, prefix string) ([]backend.Object, error) {
	return b.ListUpTo(ctx, prefix, "")
}

// ListUpTo gives the objects under a prefix, without it, but for those whose rest has the delimiter.
func (b *Bucket) ListUpTo(ctx context.Context, prefix, delimiter string) (objects []backend.Object, err error) {
	err = b.do(ctx, prefix, func() error {
		objects = nil
		return b.Objects.List(b.Name).Prefix(prefix).Delimiter(delimiter).Pages(ctx, func(page *storage.Objects) error {
			for _, object := range page.Items {
				written, err := time.Parse(time.RFC3339, cmp.Or(object.TimeCreated, object.Updated))
				if err != nil {
					return err
				}
				objects = append(objects, backend.Object{Name: strings.TrimPrefix(object.Name, prefix), Age: bucket.Age(page.Header, written)})
			}
			return nil
		})
	})
	return objects, err
}

// OtherThanGoogle keeps two stores that have a bucket of the same name from sharing an address.
func OtherThanGoogle(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || strings.HasSuffix(u.Host, ".googleapis.com") {
		return ""
	}
	return "?endpoint=" + u.Host
}
