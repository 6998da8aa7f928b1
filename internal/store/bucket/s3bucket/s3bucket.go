// Package s3bucket makes the requests to S3, or to a store that imitates it.
package s3bucket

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
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
)

// The conditions of a put, other than an ETag.
const (
	ifAbsent = ""
	always   = "always"
)

// maxBatch is how many objects one request can delete.
const maxBatch = 1000

// ErrNoConditions comes from a store that cannot write on a condition.
var ErrNoConditions = errors.New("the store has no conditional writes")

// Options says which bucket is meant, and how its objects are written.
type Options struct {
	Name         string
	ACL          types.ObjectCannedACL
	Tags         map[string]string
	SkipChecksum bool

	Encryption types.ServerSideEncryption
	KMSKey     *string
	// These three are nil unless the customer provides the key.
	Algorithm, CustomerKey, CustomerSum *string
}

// Bucket is a bucket.Bucket. A document's version is its ETag.
type Bucket struct {
	Options
	Client *s3.Client

	// unconditional says that the store has shown that it cannot replace an object on a condition.
	unconditional atomic.Bool
}

// URL names an object.
func (b *Bucket) URL(key string) string { return "s3://" + b.Name + "/" + key }

// Get gives a document without a version if there is no such object.
func (b *Bucket) Get(ctx context.Context, key string) (backend.Document, error) {
	object, err := b.Client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &b.Name, Key: &key,
		SSECustomerAlgorithm: b.Algorithm, SSECustomerKey: b.CustomerKey, SSECustomerKeyMD5: b.CustomerSum,
	})
	if Code(err) == "NoSuchKey" {
		return backend.Document{}, nil
	}
	if err != nil {
		return backend.Document{}, b.explain(b.URL(key), err)
	}
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	if err != nil {
		return backend.Document{}, b.explain(b.URL(key), err)
	}
	return backend.Document{Data: data, Version: version(object.ETag, data)}, nil
}

// version is never empty, even if a proxy has dropped the ETag.
func version(etag *string, data []byte) string {
	return cmp.Or(aws.ToString(etag), fmt.Sprintf(`"%x"`, md5.Sum(data)))
}

// put writes an object on a condition: ifAbsent, always, or the ETag that it has now.
func (b *Bucket) put(ctx context.Context, key string, data []byte, condition string) (string, error) {
	input := &s3.PutObjectInput{
		Bucket: &b.Name, Key: &key, Body: bytes.NewReader(data), ContentType: new("application/json"), ACL: b.ACL,
		ServerSideEncryption: b.Encryption, SSEKMSKeyId: b.KMSKey,
		SSECustomerAlgorithm: b.Algorithm, SSECustomerKey: b.CustomerKey, SSECustomerKeyMD5: b.CustomerSum,
	}
	if condition == ifAbsent {
		input.IfNoneMatch = new("*")
	} else if condition != always {
		input.IfMatch = &condition
	}
	if !b.SkipChecksum {
		sum := sha256.Sum256(data)
		input.ChecksumAlgorithm = types.ChecksumAlgorithmSha256
		input.ChecksumSHA256 = new(base64.StdEncoding.EncodeToString(sum[:]))
	}
	if len(b.Tags) > 0 {
		query := url.Values{}
		for name, value := range b.Tags {
			query.Set(name, value)
		}
		input.Tagging = new(query.Encode())
	}
	output, err := b.Client.PutObject(ctx, input)
	switch {
	case err == nil:
		return version(output.ETag, data), nil
	case condition == always:
	case status(err) == http.StatusPreconditionFailed, Code(err) == "NoSuchKey":
		return "", backend.Changed(b.URL(key))
	case lacksFeature(err):
		return "", fmt.Errorf("%w: %w", ErrNoConditions, b.explain(b.URL(key), err))
	}
	return "", b.explain(b.URL(key), err)
}

// Put writes an object, whatever is there.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	_, err := b.put(ctx, key, data, always)
	return err
}

// Create writes an object that is not there yet.
func (b *Bucket) Create(ctx context.Context, key string, data []byte) error {
	_, err := b.put(ctx, key, data, ifAbsent)
	if errors.Is(err, ErrNoConditions) {
		// Without a condition an entry would fence nobody.
		return fmt.Errorf("%w: %w", backend.ErrDenied, err)
	}
	return err
}

// lacksFeature knows the ways in which imitations of S3 turn down a header.
func lacksFeature(err error) bool {
	return status(err) == http.StatusNotImplemented ||
		slices.Contains([]string{"NotImplemented", "NotSupported", "UnsupportedHeader", "InvalidArgument", "InvalidRequest"}, Code(err))
}

// Replace writes an object over the version previous. Where the store has no conditions
// it looks first, which leaves only a moment in which another write can be missed.
func (b *Bucket) Replace(ctx context.Context, key string, data []byte, previous string) (string, error) {
	if !b.unconditional.Load() {
		written, err := b.put(ctx, key, data, previous)
		if !errors.Is(err, backend.ErrChanged) && !errors.Is(err, ErrNoConditions) {
			return written, err
		}
	}
	there, err := b.Get(ctx, key)
	switch {
	case err != nil:
		return "", err
	case there.Version != "" && bytes.Equal(there.Data, data):
		return there.Version, nil // an earlier try's answer was lost
	case there.Version != previous:
		return "", backend.Changed(b.URL(key))
	}
	// Some stores also fail a condition that holds.
	written, err := b.put(ctx, key, data, always)
	if err == nil {
		b.unconditional.Store(true)
	}
	return written, err
}

// DeleteVersion removes an object if it has the ETag, where there is one and the store can tell.
func (b *Bucket) DeleteVersion(ctx context.Context, key, etag string) error {
	input := &s3.DeleteObjectInput{Bucket: &b.Name, Key: &key}
	if etag != "" {
		input.IfMatch = &etag
	}
	_, err := b.Client.DeleteObject(ctx, input)
	if Code(err) == "NoSuchKey" {
		return nil
	}
	if etag == "" || status(err) != http.StatusPreconditionFailed && !lacksFeature(err) {
		return b.explain(b.URL(key), err)
	}
	there, err := b.Get(ctx, key)
	switch {
	case err != nil || there.Version == "":
		return err
	case there.Version != etag:
		return backend.Changed(b.URL(key))
	}
	return b.DeleteVersion(ctx, key, "")
}

// Delete removes objects, many to a request where the store allows.
func (b *Bucket) Delete(ctx context.Context, keys ...string) error {
	for batch := range slices.Chunk(keys, maxBatch) {
		if len(batch) > 1 && b.deleteBatch(ctx, batch) {
			continue
		}
		// Not every store takes a batch, and single requests say what is wrong.
		err := bucket.DeleteEach(ctx, batch, func(ctx context.Context, key string) error { return b.DeleteVersion(ctx, key, "") })
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Bucket) deleteBatch(ctx context.Context, keys []string) (done bool) {
	batch := &types.Delete{Quiet: new(true)}
	for _, key := range keys {
		batch.Objects = append(batch.Objects, types.ObjectIdentifier{Key: &key})
	}
	output, err := b.Client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.Name, Delete: batch},
		func(o *s3.Options) { o.RetryMaxAttempts = 1 })
	return err == nil && len(output.Errors) == 0
}

// List gives the objects under a prefix, without it.
func (b *Bucket) List(ctx context.Context, prefix string) ([]backend.Object, error) {
	var objects []backend.Object
	pages := s3.NewListObjectsV2Paginator(b.Client, &s3.ListObjectsV2Input{Bucket: &b.Name, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain(b.URL(prefix), err)
		}
		answer := middleware.GetRawResponse(page.ResultMetadata).(*smithyhttp.Response)
		for _, object := range page.Contents {
			objects = append(objects, backend.Object{
				Name: strings.TrimPrefix(aws.ToString(object.Key), prefix),
				Age:  bucket.Age(answer.Header, aws.ToTime(object.LastModified)),
			})
		}
	}
	// A directory bucket lists in no order.
	slices.SortFunc(objects, func(a, b backend.Object) int { return cmp.Compare(a.Name, b.Name) })
	return objects, nil
}

// OtherThanAWS keeps two stores that have a bucket of the same name from sharing an address.
func OtherThanAWS(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || strings.Contains(u.Host, ".amazonaws.com") || strings.HasSuffix(u.Host, ".api.aws") {
		return ""
	}
	return "?endpoint=" + u.Host + strings.TrimSuffix(u.Path, "/")
}
