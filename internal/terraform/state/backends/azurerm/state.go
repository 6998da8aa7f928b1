package azurerm

// The lock is an endless lease whose id is the lock's, with its description in the blob's
// metadata. Both change the same blob that holds the state, so a document's version is its
// MD5, and the ETag only ties each step to the look before it.
//
// The description is written first and the lease follows, so that no crash leaves a lease
// whose id nobody knows. A description without a lease means nothing. A takeover notes the
// lease that it is about to change, and whoever comes next completes that change.

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/azurebucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// The keys of the blob's metadata.
const (
	infoKey     = "terraformlockid"
	replacesKey = "flotillareplaces"
)

// again repeats steps between which something else has touched the blob.
var again = retry.Rule{If: retry.On(backend.ErrChanged), Tries: 8}

type state struct {
	*store
	name, under string
	blob        *blockblob.Client

	mu sync.Mutex
	// held is the id of the lock that we took, or empty.
	held string
}

// properties is the blob as it was found.
type properties struct {
	etag     azcore.ETag
	metadata map[string]*string
	size     int64
	md5      []byte
	// holder is nil if there is no lease.
	holder *backend.LockInfo
}

func (p properties) leaseID() string {
	if p.holder == nil {
		return ""
	}
	return p.holder.ID
}

func (s *state) Address() string { return s.URL(s.name) }

func (s *state) Beside() backend.Objects { return bucket.Folder(s.Container, s.under) }

func (s *state) look(ctx context.Context) (properties, error) {
	p := properties{etag: azurebucket.Absent, metadata: map[string]*string{}}
	found, err := s.blob.GetProperties(ctx, nil)
	if err = s.Explain(s.name, err); errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err != nil {
		return p, err
	}
	p.etag = *found.ETag
	p.size = *found.ContentLength
	p.md5 = found.ContentMD5
	for key, value := range found.Metadata {
		p.metadata[strings.ToLower(key)] = value
	}
	if found.LeaseStatus != nil && *found.LeaseStatus == lease.StatusTypeLocked {
		var info []byte
		if encoded := p.metadata[infoKey]; encoded != nil {
			info, _ = base64.StdEncoding.DecodeString(*encoded) // a damaged description gives an unknown holder
		}
		p.holder = new(stored.DecodeLock(info))
	}
	return p, nil
}

func (s *state) Read(ctx context.Context) (backend.Document, error) {
	data, err := bucket.Folder(s.Container, "").Read(ctx, s.name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return backend.Document{}, err
	}
	return backend.Document{Data: data, Version: stored.Sum(data)}, nil
}

// version reads the blob only if its MD5 is missing, or is not what we hope for:
// one that was uploaded in blocks has none, or whatever its uploader said.
func (s *state) version(ctx context.Context, found properties, hoped string) (string, error) {
	if found.size == 0 {
		return "", nil
	}
	if hoped != "" && hex.EncodeToString(found.md5) == hoped {
		return hoped, nil
	}
	document, err := s.Read(ctx)
	return document.Version, err
}

func (s *state) Write(ctx context.Context, data []byte, previous string) (string, error) {
	// The second round finds out whether an answer was lost.
	rule := retry.Rule{If: retry.On(backend.ErrChanged), Tries: 2}
	if err := rule.Do(ctx, func() error { return s.tryWrite(ctx, data, previous) }); err != nil {
		return "", err
	}
	return stored.Sum(data), nil
}

func (s *state) tryWrite(ctx context.Context, data []byte, previous string) error {
	found, err := s.look(ctx)
	if err != nil {
		return err
	}
	there, err := s.version(ctx, found, previous)
	held := s.heldID()
	switch {
	case err != nil:
		return err
	case there != previous && there == stored.Sum(data):
		return nil
	case there != previous:
		return backend.Changed(s.Address())
	case found.holder != nil && found.holder.ID != held:
		return &backend.Locked{LockInfo: *found.holder}
	}
	if s.Snapshots && found.size > 0 {
		if _, err := s.blob.CreateSnapshot(ctx, &blob.CreateSnapshotOptions{AccessConditions: azurebucket.Conditions("", held)}); err != nil {
			return s.Explain(s.name, err)
		}
	}
	// An upload replaces the metadata too.
	_, err = s.Upload(ctx, s.name, data, found.metadata, azurebucket.Conditions(found.etag, held))
	return err
}

func (s *state) Holder(ctx context.Context) (*backend.LockInfo, error) {
	found, err := s.look(ctx)
	return found.holder, err
}

func (s *state) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	return s.TakeOver(ctx, "", info)
}

func (s *state) TakeOver(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	info.Path = s.Address()
	err := again.Do(ctx, func() error { return s.tryLock(ctx, from, info) })
	if errors.Is(err, backend.ErrChanged) {
		return "", stored.ErrLockMoved
	}
	if err != nil {
		return "", err
	}
	s.hold(info.ID)
	return info.ID, nil
}

func (s *state) tryLock(ctx context.Context, from string, info backend.LockInfo) error {
	found, err := s.look(ctx)
	switch {
	case err != nil:
		return err
	case found.holder == nil:
		return s.acquire(ctx, found, info)
	case found.holder.ID != from && found.holder.ID != info.ID:
		return &backend.Locked{LockInfo: *found.holder}
	}
	if err := s.completeTakeover(ctx, found); err != nil || found.holder.ID == info.ID {
		return err
	}
	found.metadata[replacesKey] = &from
	if _, err := s.describe(ctx, found, info); err != nil {
		return err
	}
	return s.changeLease(ctx, from, info.ID)
}

func (s *state) acquire(ctx context.Context, found properties, info backend.LockInfo) error {
	if found.etag == azurebucket.Absent {
		if _, err := s.Upload(ctx, s.name, nil, nil, azurebucket.Conditions(azurebucket.Absent, "")); err != nil {
			return err
		}
		return s.tryLock(ctx, "", info)
	}
	delete(found.metadata, replacesKey)
	etag, err := s.describe(ctx, found, info)
	if err != nil {
		return err
	}
	const endless = -1
	_, err = s.lease(info.ID).AcquireLease(ctx, endless, &lease.BlobAcquireOptions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: &etag}})
	return s.Explain(s.name, err)
}

// describe puts a lock's description into the metadata of a blob that is as it was found.
func (s *state) describe(ctx context.Context, found properties, info backend.LockInfo) (azcore.ETag, error) {
	encoded := base64.StdEncoding.EncodeToString(stored.EncodeLock(info))
	if there := found.metadata[infoKey]; there != nil && *there == encoded {
		return found.etag, nil // an earlier try's answer was lost
	}
	found.metadata[infoKey] = &encoded
	set, err := s.blob.SetMetadata(ctx, found.metadata, &blob.SetMetadataOptions{AccessConditions: azurebucket.Conditions(found.etag, found.leaseID())})
	if err != nil {
		return "", s.Explain(s.name, err)
	}
	return *set.ETag, nil
}

// completeTakeover makes the lease match the description. Azure allows it if it does already.
func (s *state) completeTakeover(ctx context.Context, found properties) error {
	if before := found.metadata[replacesKey]; before != nil {
		return s.changeLease(ctx, *before, found.holder.ID)
	}
	return nil
}

func (s *state) changeLease(ctx context.Context, from, to string) error {
	_, err := s.lease(from).ChangeLease(ctx, to, nil)
	return s.Explain(s.name, err)
}

func (s *state) lease(id string) *lease.BlobClient {
	client, _ := lease.NewBlobClient(s.blob, &lease.BlobClientOptions{LeaseID: &id}) // it fails only in making an id
	return client
}

func (s *state) Unlock(ctx context.Context, id string) error {
	err := again.Do(ctx, func() error { return s.tryUnlock(ctx, id) })
	if err == nil && s.heldID() == id {
		s.hold("")
	}
	return err
}

func (s *state) tryUnlock(ctx context.Context, id string) error {
	found, err := s.look(ctx)
	switch {
	case err != nil || found.holder == nil:
		return err
	case found.holder.ID != id:
		return &backend.Locked{LockInfo: *found.holder}
	case id == stored.UnknownLock:
		_, err := s.lease("").BreakLease(ctx, &lease.BlobBreakOptions{
			BreakPeriod: new(int32(0)), ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: &found.etag},
		})
		return s.Explain(s.name, err)
	}
	if err := s.completeTakeover(ctx, found); err != nil {
		return err
	}
	if _, err := s.lease(id).ReleaseLease(ctx, nil); err != nil {
		return s.Explain(s.name, err)
	}
	// This fails, as it should, if the next holder has come already.
	delete(found.metadata, infoKey)
	delete(found.metadata, replacesKey)
	_, _ = s.blob.SetMetadata(ctx, found.metadata, &blob.SetMetadataOptions{AccessConditions: azurebucket.Conditions(found.etag, "")})
	return nil
}

func (s *state) hold(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = id
}

func (s *state) heldID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held
}
