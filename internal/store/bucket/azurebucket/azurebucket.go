// Package azurebucket makes the requests to a container of Azure Blob Storage.
package azurebucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
)

// Container is a bucket.Bucket. A document's version is its ETag.
type Container struct {
	Client *container.Client
	// Snapshots says that a blob may have some, which are deleted with it.
	Snapshots bool
}

// URL names a blob, without a SAS token.
func (c *Container) URL(name string) string {
	address, _, _ := strings.Cut(c.Client.URL(), "?")
	return address + "/" + name
}

// Get gives a document without a version if there is no such blob.
func (c *Container) Get(ctx context.Context, name string) (backend.Document, error) {
	download, err := c.Client.NewBlobClient(name).DownloadStream(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return backend.Document{}, nil
	}
	if err != nil {
		return backend.Document{}, c.Explain(name, err)
	}
	defer download.Body.Close()
	data, err := io.ReadAll(download.Body)
	return backend.Document{Data: data, Version: versionOf(download.ETag)}, c.Explain(name, err)
}

// versionOf is never empty, even if a proxy has dropped the ETag.
func versionOf(etag *azcore.ETag) string {
	if etag == nil {
		return string(azcore.ETagAny)
	}
	return string(*etag)
}

// Put writes a blob, whatever is there.
func (c *Container) Put(ctx context.Context, name string, data []byte) error {
	_, err := c.Upload(ctx, name, data, nil, nil)
	return err
}

// Create writes a blob that is not there yet.
func (c *Container) Create(ctx context.Context, name string, data []byte) error {
	_, err := c.Replace(ctx, name, data, "")
	return err
}

// Replace writes a blob over an ETag, or where there is none.
func (c *Container) Replace(ctx context.Context, name string, data []byte, previous string) (string, error) {
	return c.Upload(ctx, name, data, nil, Conditions(cmp.Or(azcore.ETag(previous), Absent), ""))
}

// Upload writes a blob in one request, for which the service also stores its MD5.
func (c *Container) Upload(ctx context.Context, name string, data []byte, metadata map[string]*string, on *blob.AccessConditions) (version string, err error) {
	answer, err := c.Client.NewBlockBlobClient(name).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &blockblob.UploadOptions{
		Metadata: metadata, AccessConditions: on, HTTPHeaders: &blob.HTTPHeaders{BlobContentType: new("application/json")},
	})
	return versionOf(answer.ETag), c.Explain(name, err)
}

// Delete removes blobs.
func (c *Container) Delete(ctx context.Context, names ...string) error {
	return bucket.DeleteEach(ctx, names, func(ctx context.Context, name string) error { return c.DeleteOn(ctx, name, nil) })
}

// DeleteOn removes a blob on conditions, which may be nil.
func (c *Container) DeleteOn(ctx context.Context, name string, on *blob.AccessConditions) error {
	options := &blob.DeleteOptions{AccessConditions: on}
	if c.Snapshots {
		options.DeleteSnapshots = new(blob.DeleteSnapshotsOptionTypeInclude)
	}
	_, err := c.Client.NewBlobClient(name).Delete(ctx, options)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return nil
	}
	return c.Explain(name, err)
}

// List gives the blobs under a prefix, without it.
func (c *Container) List(ctx context.Context, prefix string) ([]backend.Object, error) {
	var objects []backend.Object
	pages := c.Client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix})
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, c.Explain(prefix, err)
		}
		now := time.Now()
		if page.Date != nil {
			now = *page.Date
		}
		for _, b := range page.Segment.BlobItems {
			objects = append(objects, backend.Object{Name: strings.TrimPrefix(*b.Name, prefix), Age: max(0, now.Sub(*b.Properties.LastModified))})
		}
	}
	return objects, nil
}

// Absent stands for the ETag of a blob that is not there.
const Absent azcore.ETag = "absent"

// Conditions takes an ETag and a lease's id, either of which may be empty.
func Conditions(etag azcore.ETag, lease string) *blob.AccessConditions {
	on := &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{}}
	if etag == Absent {
		on.ModifiedAccessConditions.IfNoneMatch = new(azcore.ETagAny)
	} else if etag != "" {
		on.ModifiedAccessConditions.IfMatch = &etag
	}
	if lease != "" {
		on.LeaseAccessConditions = &blob.LeaseAccessConditions{LeaseID: &lease}
	}
	return on
}

// Explain gives an error of the SDK its place and its kind, in one line and without the SAS token.
func (c *Container) Explain(name string, err error) error {
	if err == nil {
		return nil
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return fmt.Errorf("%s: %w", c.URL(name), err)
	}
	said := fmt.Sprintf("%s: %d %s", c.URL(name), answer.StatusCode, answer.ErrorCode)
	switch {
	case bloberror.HasCode(err, bloberror.BlobNotFound):
		return fmt.Errorf("%s: %w", said, fs.ErrNotExist)
	case bloberror.HasCode(err, bloberror.ContainerNotFound):
		return fmt.Errorf(`%s; create the container, or correct "container_name"`, said)
	case answer.StatusCode == http.StatusPreconditionFailed, answer.ErrorCode == "BlobAlreadyExists",
		answer.StatusCode == http.StatusConflict && strings.HasPrefix(answer.ErrorCode, "Lease"):
		return backend.Changed(said)
	case bloberror.HasCode(err, bloberror.AuthenticationFailed, bloberror.InvalidAuthenticationInfo):
		return fmt.Errorf("%s; the credentials are wrong or have expired", said)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: %w", said, backend.ErrDenied)
	}
	return errors.New(said)
}
