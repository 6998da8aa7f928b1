// Package bucket is what the backends of both languages ask of an object store. Its
// subpackages make the requests; finding settings and credentials is each language's own.
package bucket

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// Bucket is a flat set of objects. Its methods may be called concurrently, and give
// backend.ErrDenied where the credentials do not allow a request.
type Bucket interface {
	// URL names an object in a message. It holds no secret.
	URL(key string) string
	// Get gives a document without a version if there is no such object.
	Get(ctx context.Context, key string) (backend.Document, error)
	// Put writes an object, whatever is there.
	Put(ctx context.Context, key string, data []byte) error
	// Create gives backend.ErrChanged if there is an object of that name.
	Create(ctx context.Context, key string, data []byte) error
	// Replace writes over the version previous, which is empty for none, and gives the
	// new version. Another version there gives backend.ErrChanged.
	Replace(ctx context.Context, key string, data []byte, previous string) (version string, err error)
	// List gives the objects under a prefix, to any depth, in order and without the prefix.
	List(ctx context.Context, prefix string) ([]backend.Object, error)
	// Delete removes objects; one that is not there is no error.
	Delete(ctx context.Context, keys ...string) error
}

// Folder gives the objects under a prefix.
func Folder(b Bucket, prefix string) backend.Objects { return folder{b, prefix} }

type folder struct {
	bucket Bucket
	prefix string
}

func (f folder) Create(ctx context.Context, name string, data []byte) error {
	return f.bucket.Create(ctx, f.prefix+name, data)
}

func (f folder) Read(ctx context.Context, name string) ([]byte, error) {
	object, err := f.bucket.Get(ctx, f.prefix+name)
	if err == nil && object.Version == "" {
		err = fmt.Errorf("%s: %w", f.bucket.URL(f.prefix+name), fs.ErrNotExist)
	}
	return object.Data, err
}

func (f folder) List(ctx context.Context) ([]backend.Object, error) {
	return f.bucket.List(ctx, f.prefix)
}

func (f folder) Delete(ctx context.Context, names ...string) error {
	var keys []string
	for _, name := range names {
		keys = append(keys, f.prefix+name)
	}
	return f.bucket.Delete(ctx, keys...)
}

// Connections is how many requests go to a store at once.
const Connections = 32

// DeleteEach deletes objects with a request for each, several at a time.
func DeleteEach(ctx context.Context, names []string, remove func(ctx context.Context, name string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Connections)
	for _, name := range names {
		group.Go(func() error { return remove(ctx, name) })
	}
	return group.Wait()
}

// Age gives the time between an object's writing and the Date of the answer that tells of it.
func Age(answer http.Header, written time.Time) time.Duration {
	now, err := http.ParseTime(answer.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, now.Sub(written))
}
