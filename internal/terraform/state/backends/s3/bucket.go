package s3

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
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// The conditions of a put, other than an ETag.
const (
	ifAbsent = ""
	always   = "always"
)

// maxBatch is how many objects one request can delete.
const maxBatch = 1000

var errNoConditions = errors.New("the store has no conditional writes")

// bucket makes the requests to S3. A document's version is its ETag.
type bucket struct {
	*account
	client       *s3.Client
	name         string
	acl          types.ObjectCannedACL
	skipChecksum bool

	encryption types.ServerSideEncryption
	kmsKey     *string
	// These three are nil unless the customer provides the key.
	algorithm, customerKey, customerSum *string

	// unconditional says that the store has shown that it cannot replace an object on a condition.
	unconditional atomic.Bool
}

func newBucket(v settings.Values) *bucket {
	b := &bucket{name: v.Required("bucket"), acl: types.ObjectCannedACL(v.String("acl")), skipChecksum: v.Bool("skip_s3_checksum", false)}
	kmsKey := v.String("kms_key_id")
	customerKey := v.String("sse_customer_key", "AWS_SSE_CUSTOMER_KEY")
	raw, err := base64.StdEncoding.DecodeString(customerKey)
	switch {
	case customerKey != "" && kmsKey != "":
		v.Invalid("kms_key_id", `cannot be set together with "sse_customer_key" or AWS_SSE_CUSTOMER_KEY`)
	case customerKey != "" && (err != nil || len(raw) != 32):
		v.Invalid("sse_customer_key", "or AWS_SSE_CUSTOMER_KEY must be 32 bytes in base64")
	case !v.Bool("encrypt", false):
		// OpenTofu uses neither key then, and must be able to read what we write.
	case kmsKey != "":
		b.encryption = types.ServerSideEncryptionAwsKms
		b.kmsKey = &kmsKey
	case customerKey != "":
		sum := md5.Sum(raw)
		b.algorithm = new("AES256")
		b.customerKey = &customerKey
		b.customerSum = new(base64.StdEncoding.EncodeToString(sum[:]))
	default:
		b.encryption = types.ServerSideEncryptionAes256
	}
	return b
}

func (b *bucket) url(key string) string { return "s3://" + b.name + "/" + key }

// get gives a document without a version if there is no such object.
func (b *bucket) get(ctx context.Context, key string) (backend.Document, error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &b.name, Key: &key,
		SSECustomerAlgorithm: b.algorithm, SSECustomerKey: b.customerKey, SSECustomerKeyMD5: b.customerSum,
	})
	if code(err) == "NoSuchKey" {
		return backend.Document{}, nil
	}
	if err != nil {
		return backend.Document{}, b.explain(b.url(key), err)
	}
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	if err != nil {
		return backend.Document{}, b.explain(b.url(key), err)
	}
	return backend.Document{Data: data, Version: version(object.ETag, data)}, nil
}

// version is never empty, even if a proxy has dropped the ETag.
func version(etag *string, data []byte) string {
	return cmp.Or(aws.ToString(etag), fmt.Sprintf(`"%x"`, md5.Sum(data)))
}

// put writes an object on a condition: ifAbsent, always, or the ETag that it has now.
func (b *bucket) put(ctx context.Context, key string, data []byte, tags map[string]string, condition string) (string, error) {
	input := &s3.PutObjectInput{
		Bucket: &b.name, Key: &key, Body: bytes.NewReader(data), ContentType: new("application/json"), ACL: b.acl,
		ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
		SSECustomerAlgorithm: b.algorithm, SSECustomerKey: b.customerKey, SSECustomerKeyMD5: b.customerSum,
	}
	if condition == ifAbsent {
		input.IfNoneMatch = new("*")
	} else if condition != always {
		input.IfMatch = &condition
	}
	if !b.skipChecksum {
		sum := sha256.Sum256(data)
		input.ChecksumAlgorithm = types.ChecksumAlgorithmSha256
		input.ChecksumSHA256 = new(base64.StdEncoding.EncodeToString(sum[:]))
	}
	if len(tags) > 0 {
		query := url.Values{}
		for name, value := range tags {
			query.Set(name, value)
		}
		input.Tagging = new(query.Encode())
	}
	output, err := b.client.PutObject(ctx, input)
	switch {
	case err == nil:
		return version(output.ETag, data), nil
	case condition == always:
	case status(err) == http.StatusPreconditionFailed, code(err) == "NoSuchKey":
		return "", stored.Changed(b.url(key))
	case lacksFeature(err):
		return "", fmt.Errorf("%w: %w", errNoConditions, b.explain(b.url(key), err))
	}
	return "", b.explain(b.url(key), err)
}

// lacksFeature knows the ways in which imitations of S3 turn down a header.
func lacksFeature(err error) bool {
	return status(err) == http.StatusNotImplemented ||
		slices.Contains([]string{"NotImplemented", "NotSupported", "UnsupportedHeader", "InvalidArgument", "InvalidRequest"}, code(err))
}

// replace writes an object over the version previous. Where the store has no conditions
// it looks first, which leaves only a moment in which another write can be missed.
func (b *bucket) replace(ctx context.Context, key string, data []byte, tags map[string]string, previous string) (string, error) {
	if !b.unconditional.Load() {
		written, err := b.put(ctx, key, data, tags, previous)
		if !errors.Is(err, backend.ErrChanged) && !errors.Is(err, errNoConditions) {
			return written, err
		}
	}
	there, err := b.get(ctx, key)
	switch {
	case err != nil:
		return "", err
	case there.Version != "" && bytes.Equal(there.Data, data):
		return there.Version, nil // an earlier try's answer was lost
	case there.Version != previous:
		return "", stored.Changed(b.url(key))
	}
	// Some stores also fail a condition that holds.
	written, err := b.put(ctx, key, data, tags, always)
	if err == nil {
		b.unconditional.Store(true)
	}
	return written, err
}

// delete removes an object if it has the ETag, where there is one and the store can tell.
func (b *bucket) delete(ctx context.Context, key, etag string) error {
	input := &s3.DeleteObjectInput{Bucket: &b.name, Key: &key}
	if etag != "" {
		input.IfMatch = &etag
	}
	_, err := b.client.DeleteObject(ctx, input)
	if code(err) == "NoSuchKey" {
		return nil
	}
	if etag == "" || status(err) != http.StatusPreconditionFailed && !lacksFeature(err) {
		return b.explain(b.url(key), err)
	}
	there, err := b.get(ctx, key)
	switch {
	case err != nil || there.Version == "":
		return err
	case there.Version != etag:
		return stored.Changed(b.url(key))
	}
	return b.delete(ctx, key, "")
}

func (b *bucket) deleteAll(ctx context.Context, keys []string) error {
	for batch := range slices.Chunk(keys, maxBatch) {
		if len(batch) > 1 && b.deleteBatch(ctx, batch) {
			continue
		}
		// Not every store takes a batch, and single requests say what is wrong.
		err := stored.DeleteEach(ctx, batch, func(ctx context.Context, key string) error { return b.delete(ctx, key, "") })
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) deleteBatch(ctx context.Context, keys []string) (done bool) {
	batch := &types.Delete{Quiet: new(true)}
	for _, key := range keys {
		batch.Objects = append(batch.Objects, types.ObjectIdentifier{Key: &key})
	}
	output, err := b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.name, Delete: batch},
		func(o *s3.Options) { o.RetryMaxAttempts = 1 })
	return err == nil && len(output.Errors) == 0
}

// list gives the objects under a prefix, without it.
func (b *bucket) list(ctx context.Context, prefix string) ([]backend.Object, error) {
	var objects []backend.Object
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain(b.url(prefix), err)
		}
		answer := middleware.GetRawResponse(page.ResultMetadata).(*smithyhttp.Response)
		for _, object := range page.Contents {
			objects = append(objects, backend.Object{
				Name: strings.TrimPrefix(aws.ToString(object.Key), prefix),
				Age:  stored.Age(answer.Header, aws.ToTime(object.LastModified)),
			})
		}
	}
	// A directory bucket lists in no order.
	slices.SortFunc(objects, func(a, b backend.Object) int { return cmp.Compare(a.Name, b.Name) })
	return objects, nil
}
