package gcs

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
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// bucket makes the requests to Cloud Storage. It uses the SDK's plain REST client,
// which links a small part of what the one for gRPC does.
type bucket struct {
	objects *storage.ObjectsService
	name    string
	// where tells this store from Google's in an address.
	where string
}

// encryption has one of its keys, or neither.
type encryption struct {
	customerKey []byte
	kmsKey      string
}

func readEncryption(v settings.Values) encryption {
	e := encryption{kmsKey: v.String("kms_encryption_key", "GOOGLE_KMS_ENCRYPTION_KEY")}
	key := v.String("encryption_key", "GOOGLE_ENCRYPTION_KEY")
	if key == "" {
		return e
	}
	if e.kmsKey != "" {
		v.Invalid("encryption_key", `cannot be set together with "kms_encryption_key"`)
	}
	var err error
	e.customerKey, err = base64.StdEncoding.DecodeString(string(fileOrText(v, key)))
	if err != nil || len(e.customerKey) != 32 {
		v.Invalid("encryption_key", "must be 32 bytes in base64, or name a file that holds them")
	}
	return e
}

func (e encryption) addTo(header http.Header) {
	if e.customerKey == nil {
		return
	}
	sum := sha256.Sum256(e.customerKey)
	header.Set("X-Goog-Encryption-Algorithm", "AES256")
	header.Set("X-Goog-Encryption-Key", base64.StdEncoding.EncodeToString(e.customerKey))
	header.Set("X-Goog-Encryption-Key-Sha256", base64.StdEncoding.EncodeToString(sum[:]))
}

func (b *bucket) url(key string) string { return "gs://" + b.name + "/" + key }

func status(err error) int {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return answer.Code
	}
	return 0
}

// do makes a request, a few times if need be. An object takes only one write a second.
func (b *bucket) do(ctx context.Context, key string, request func() error) error {
	passing := func(err error) bool {
		code := status(err)
		return code == 0 || code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	}
	err := retry.Rule{If: passing, Pause: 500 * time.Millisecond, Tries: 5}.Do(ctx, request)
	switch {
	case err == nil:
		return nil
	case status(err) == http.StatusPreconditionFailed:
		return stored.Changed(b.url(key))
	case status(err) == http.StatusForbidden:
		return fmt.Errorf("%s: %w: %w", b.url(key), backend.ErrDenied, err)
	}
	return fmt.Errorf("%s: %w", b.url(key), err)
}

// noObject is false for a missing bucket, which must not pass for an empty state.
func noObject(err error) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == http.StatusNotFound && !strings.Contains(answer.Body, "bucket does not exist")
}

// get gives a document without a version if there is no such object.
func (b *bucket) get(ctx context.Context, key string, e encryption) (found backend.Document, err error) {
	err = b.do(ctx, key, func() error {
		call := b.objects.Get(b.name, key).Context(ctx)
		e.addTo(call.Header())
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

// put writes an object over a generation, or where there is none.
func (b *bucket) put(ctx context.Context, key string, data []byte, previous string, e encryption) (written string, err error) {
	generation, err := strconv.ParseInt(cmp.Or(previous, "0"), 10, 64)
	if err != nil {
		return "", stored.Changed(b.url(key))
	}
	sum := md5.Sum(data)
	err = b.do(ctx, key, func() error {
		call := b.objects.Insert(b.name, &storage.Object{Name: key, Md5Hash: base64.StdEncoding.EncodeToString(sum[:])}).
			Media(bytes.NewReader(data), googleapi.ContentType("application/json"), googleapi.ChunkSize(0)).
			IfGenerationMatch(generation).Context(ctx)
		e.addTo(call.Header())
		if e.kmsKey != "" {
			call.KmsKeyName(e.kmsKey)
		}
		object, err := call.Do()
		if err == nil {
			written = strconv.FormatInt(object.Generation, 10)
		}
		return err
	})
	return written, err
}

// delete removes an object, only in one generation if that is given.
func (b *bucket) delete(ctx context.Context, key, only string) error {
	err := b.do(ctx, key, func() error {
		call := b.objects.Delete(b.name, key).Context(ctx)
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

// list gives the objects under a prefix, without it.
func (b *bucket) list(ctx context.Context, prefix, delimiter string) (objects []backend.Object, err error) {
	err = b.do(ctx, prefix, func() error {
		objects = nil
		return b.objects.List(b.name).Prefix(prefix).Delimiter(delimiter).Pages(ctx, func(page *storage.Objects) error {
			for _, object := range page.Items {
				written, err := time.Parse(time.RFC3339, cmp.Or(object.TimeCreated, object.Updated))
				if err != nil {
					return err
				}
				objects = append(objects, backend.Object{Name: strings.TrimPrefix(object.Name, prefix), Age: stored.Age(page.Header, written)})
			}
			return nil
		})
	})
	return objects, err
}

// otherThanGoogle keeps two stores that have a bucket of the same name from sharing an address.
func otherThanGoogle(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || strings.HasSuffix(u.Host, ".googleapis.com") {
		return ""
	}
	return "?endpoint=" + u.Host
}
