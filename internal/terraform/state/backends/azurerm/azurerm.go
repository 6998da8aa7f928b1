// Package azurerm keeps states in Azure Blob Storage, and locks one with a lease on its blob.
package azurerm

import (
	"bytes"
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
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// workspaceMark stands between the key and a workspace's name.
const workspaceMark = "env:"

type store struct {
	container *container.Client
	// address is the container's URL, without a SAS token.
	address  string
	key      string
	snapshot bool
}

// Open checks the settings and finds the credentials.
func Open(ctx context.Context, v settings.Values) (backend.Backend, error) {
	s := &store{key: v.Required("key"), snapshot: v.Bool("snapshot", false, "ARM_SNAPSHOT")}
	var err error
	if s.container, err = openContainer(ctx, v); err != nil {
		return nil, err
	}
	s.address, _, _ = strings.Cut(s.container.URL(), "?")
	return s, nil
}

func (s *store) Workspaces(ctx context.Context) ([]string, error) {
	blobs, err := s.list(ctx, s.key+workspaceMark)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, b := range blobs {
		if !strings.Contains(b.Name, "/") {
			names = append(names, b.Name)
		}
	}
	return stored.Workspaces(names), nil
}

func (s *store) Open(_ context.Context, workspace string) (backend.State, error) {
	return s.state(workspace), nil
}

func (s *store) state(workspace string) *state {
	name := s.key
	if workspace != backend.DefaultWorkspace {
		name += workspaceMark + workspace
	}
	// An account with a hierarchy lists folders as blobs, so ours must not start as a workspace's name does.
	under := s.key + stored.Beside + workspace + "/"
	return &state{store: s, name: name, under: under, blob: s.container.NewBlockBlobClient(name)}
}

func (s *store) DeleteWorkspace(ctx context.Context, workspace string) error {
	if workspace == backend.DefaultWorkspace {
		return stored.ErrDefaultStays
	}
	doomed := s.state(workspace)
	found, err := doomed.look(ctx)
	if err != nil {
		return err
	}
	// The caller may hold the lock meanwhile.
	if err := s.delete(ctx, doomed.name, conditions("", found.leaseID())); err != nil {
		return err
	}
	return stored.Clear(ctx, doomed.Beside())
}

func (s *store) Close() error { return nil }

func (s *store) url(name string) string { return s.address + "/" + name }

// get gives fs.ErrNotExist for a blob that is not there.
func (s *store) get(ctx context.Context, name string) ([]byte, error) {
	download, err := s.container.NewBlobClient(name).DownloadStream(ctx, nil)
	if err != nil {
		return nil, s.explain(name, err)
	}
	defer download.Body.Close()
	data, err := io.ReadAll(download.Body)
	return data, s.explain(name, err)
}

// put writes a blob in one request, for which the service also stores its MD5.
func (s *store) put(ctx context.Context, name string, data []byte, metadata map[string]*string, on *blob.AccessConditions) error {
	_, err := s.container.NewBlockBlobClient(name).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &blockblob.UploadOptions{
		Metadata: metadata, AccessConditions: on, HTTPHeaders: &blob.HTTPHeaders{BlobContentType: new("application/json")},
	})
	return s.explain(name, err)
}

func (s *store) delete(ctx context.Context, name string, on *blob.AccessConditions) error {
	options := &blob.DeleteOptions{AccessConditions: on}
	if s.snapshot {
		options.DeleteSnapshots = new(blob.DeleteSnapshotsOptionTypeInclude)
	}
	_, err := s.container.NewBlobClient(name).Delete(ctx, options)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return nil
	}
	return s.explain(name, err)
}

// list gives the blobs under a prefix, without it.
func (s *store) list(ctx context.Context, prefix string) ([]backend.Object, error) {
	var objects []backend.Object
	pages := s.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix})
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, s.explain(prefix, err)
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

// absent stands for the ETag of a blob that is not there.
const absent azcore.ETag = "absent"

// conditions takes an ETag and a lease's id, either of which may be empty.
func conditions(etag azcore.ETag, lease string) *blob.AccessConditions {
	on := &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{}}
	if etag == absent {
		on.ModifiedAccessConditions.IfNoneMatch = new(azcore.ETagAny)
	} else if etag != "" {
		on.ModifiedAccessConditions.IfMatch = &etag
	}
	if lease != "" {
		on.LeaseAccessConditions = &blob.LeaseAccessConditions{LeaseID: &lease}
	}
	return on
}

// explain gives an error of the SDK its place and its kind, in one line and without the SAS token.
func (s *store) explain(name string, err error) error {
	if err == nil {
		return nil
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return fmt.Errorf("%s: %w", s.url(name), err)
	}
	said := fmt.Sprintf("%s: %d %s", s.url(name), answer.StatusCode, answer.ErrorCode)
	switch {
	case bloberror.HasCode(err, bloberror.BlobNotFound):
		return fmt.Errorf("%s: %w", said, fs.ErrNotExist)
	case bloberror.HasCode(err, bloberror.ContainerNotFound):
		return fmt.Errorf(`%s; create the container, or correct "container_name"`, said)
	case answer.StatusCode == http.StatusPreconditionFailed, answer.ErrorCode == "BlobAlreadyExists",
		answer.StatusCode == http.StatusConflict && strings.HasPrefix(answer.ErrorCode, "Lease"):
		return stored.Changed(said)
	case bloberror.HasCode(err, bloberror.AuthenticationFailed, bloberror.InvalidAuthenticationInfo):
		return fmt.Errorf("%s; the credentials are wrong or have expired", said)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: %w", said, backend.ErrDenied)
	}
	return errors.New(said)
}

type beside struct {
	*store
	under string
}

func (b beside) Create(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, b.under+name, data, nil, conditions(absent, ""))
}

func (b beside) Read(ctx context.Context, name string) ([]byte, error) {
	return b.get(ctx, b.under+name)
}

func (b beside) List(ctx context.Context) ([]backend.Object, error) {
	return b.list(ctx, b.under)
}

func (b beside) Delete(ctx context.Context, names ...string) error {
	return stored.DeleteEach(ctx, names, func(ctx context.Context, name string) error { return b.delete(ctx, b.under+name, nil) })
}
