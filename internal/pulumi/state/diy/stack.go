package diy

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
)

// Stack is one stack's files. It is a backend.State, whose document is the checkpoint
// without its compression.
type Stack struct {
	*Backend
	Name record.Name
	// stem names it in the folders of stacks, history and backups, and qualified in that of locks.
	stem, qualified string

	mu sync.Mutex
	// before is the checkpoint as this command first read it, until it has been kept as the backup.
	before []byte
	// wrote says that the command has written the checkpoint.
	wrote bool
	// lockID is that of the lock which this command took last.
	lockID string
}

func (s *Stack) key(suffix string) string { return s.Prefix + stacksDir + s.stem + suffix }

func (s *Stack) checkpointKey(p packing) string { return s.key(".json" + string(p)) }

// Address names the stack whatever its compression.
func (s *Stack) Address() string {
	return backend.ShortAddress(s.Bucket.URL(s.checkpointKey(plain)) + s.Where)
}

// Beside gives the room for the journal. Pulumi takes nothing that deep for a stack.
func (s *Stack) Beside() backend.Objects { return bucket.Folder(s.Bucket, s.key(".flotilla/")) }

// Close has nothing to do.
func (s *Stack) Close() error { return nil }

// Exists reports whether the stack has a checkpoint.
func (s *Stack) Exists(ctx context.Context) (bool, error) {
	_, found, err := s.newest(ctx)
	return found, err
}

// newest tells which checkpoint counts, if there are several with different compression.
func (s *Stack) newest(ctx context.Context) (p packing, found bool, err error) {
	objects, err := s.Bucket.List(ctx, s.checkpointKey(plain))
	var age time.Duration
	for _, object := range objects {
		if slices.Contains(packings, packing(object.Name)) && (!found || object.Age <= age) {
			p = packing(object.Name)
			age = object.Age
			found = true
		}
	}
	return p, found, err
}

// A document's version is its packing, a space, and the version of that file.
func versionOf(p packing, version string) string { return string(p) + " " + version }

// Read gives the checkpoint.
func (s *Stack) Read(ctx context.Context) (backend.Document, error) {
	p, found, err := s.newest(ctx)
	if !found || err != nil {
		return backend.Document{}, err
	}
	file, err := s.Bucket.Get(ctx, s.checkpointKey(p))
	if err != nil {
		return backend.Document{}, err
	}
	if file.Version == "" {
		return backend.Document{}, fmt.Errorf("%s was removed while it was being read", s.Bucket.URL(s.checkpointKey(p)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.wrote {
		s.before = file.Data
	}
	data := unpack(file.Data)
	// A file that was cut short must not pass for a stack without resources.
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("null")
	}
	return backend.Document{Data: data, Version: versionOf(p, file.Version)}, nil
}

// Write replaces the checkpoint, with the compression that the user's variables ask for.
func (s *Stack) Write(ctx context.Context, data []byte, previous string) (string, error) {
	old, version, existed := strings.Cut(previous, " ")
	if err := s.keepBackup(ctx, packing(old)); err != nil {
		return "", err
	}
	key := s.checkpointKey(s.packing)
	repacks := existed && packing(old) != s.packing
	if repacks {
		var err error
		if version, err = s.versionToRepack(ctx, packing(old), version); err != nil {
			return "", err
		}
	}
	packed := s.packing.pack(data)
	written, err := s.Bucket.Replace(ctx, key, packed, version)
	if err == nil && repacks {
		err = s.Bucket.Delete(ctx, s.checkpointKey(packing(old)))
	}
	if err == nil && s.retains {
		err = s.Bucket.Put(ctx, fmt.Sprint(key, ".", time.Now().UnixNano()), packed)
	}
	return versionOf(s.packing, written), err
}

// versionToRepack checks the file that is to go, and gives the version of any that is to take its place.
func (s *Stack) versionToRepack(ctx context.Context, old packing, version string) (string, error) {
	going, err := s.Bucket.Get(ctx, s.checkpointKey(old))
	if err != nil {
		return "", err
	}
	if going.Version != version {
		return "", backend.Changed(s.Address())
	}
	stale, err := s.Bucket.Get(ctx, s.checkpointKey(s.packing))
	return stale.Version, err
}

// keepBackup writes the .bak file once, so that it has the stack as it was before the command.
func (s *Stack) keepBackup(ctx context.Context, p packing) error {
	s.mu.Lock()
	before := s.before
	s.mu.Unlock()
	if before != nil {
		if err := s.Bucket.Put(ctx, s.checkpointKey(p)+".bak", before); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = nil
	s.wrote = true
	return nil
}

// Create writes the checkpoint of a stack that does not exist, or gives backend.ErrChanged.
func (s *Stack) Create(ctx context.Context, data []byte) error {
	exists, err := s.Exists(ctx)
	if err != nil {
		return err
	}
	if exists {
		return backend.Changed(s.Address())
	}
	if err := s.Describe(ctx); err != nil {
		return err
	}
	// Pulumi leaves the journal behind when it removes a stack.
	if err := holder.Purge(ctx, s); err != nil {
		return err
	}
	_, err = s.Write(ctx, data, "")
	return err
}

// Remove deletes a stack that has been read, with its tags and history. Unless its
// backups go too, the checkpoint stays as the .bak file.
func (s *Stack) Remove(ctx context.Context, backups bool) error {
	p, _, err := s.newest(ctx)
	if err != nil {
		return err
	}
	if err := s.keepBackup(ctx, p); err != nil {
		return err
	}
	keys := []string{s.tagsKey()}
	folders := []string{s.historyPrefix()}
	for _, p := range packings {
		keys = append(keys, s.checkpointKey(p))
		if backups {
			keys = append(keys, s.checkpointKey(p)+".bak")
		}
	}
	if backups {
		folders = append(folders, s.backupsPrefix())
	}
	for _, prefix := range folders {
		objects, err := s.Bucket.List(ctx, prefix)
		if err != nil {
			return err
		}
		for _, object := range objects {
			keys = append(keys, prefix+object.Name)
		}
	}
	return s.Bucket.Delete(ctx, keys...)
}
