package s3

// A lock has up to two parts, a file and an item, and whoever has either keeps all others out.
// It is taken in OpenTofu's order: the file, then the item. A takeover goes the other way,
// and notes in the item whose file it is about to replace. So where a taker has died
// between the two, the item names the holder, and the file counts as that holder's.

import (
	"context"
	"errors"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/s3bucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// The attributes of the lock's item.
const (
	infoAttribute     = "Info"
	replacesAttribute = "FlotillaReplaces"
)

// parts is a lock as it was found. A part that is free or not in use has no ID.
type parts struct {
	file, item backend.LockInfo
	etag       string
	attributes item
}

func (p parts) holder() *backend.LockInfo {
	switch {
	case p.item.ID != "":
		return &p.item
	case p.file.ID != "":
		return &p.file
	}
	return nil
}

func (p parts) fileBelongsTo(id string) bool {
	return p.file.ID != "" && (p.file.ID == id || p.item.ID == id && p.attributes[replacesAttribute] == p.file.ID)
}

// unchanged is the condition that the item is as it was found.
func (p parts) unchanged() condition { return condition{infoAttribute, p.attributes[infoAttribute]} }

func (s *state) lockKey() string { return s.path + ".tflock" }

func (s *state) hasLock() bool { return s.lockFile || s.table != nil }

func (s *state) look(ctx context.Context) (p parts, err error) {
	if s.lockFile {
		file, err := s.locks.Get(ctx, s.lockKey())
		if err != nil {
			return p, err
		}
		p.etag = file.Version
		if file.Version != "" {
			p.file = stored.DecodeLock(file.Data)
		}
	}
	if s.table != nil {
		if p.attributes, err = s.table.get(ctx, s.lockID()); err != nil {
			return p, err
		}
		if len(p.attributes) > 0 {
			p.item = stored.DecodeLock([]byte(p.attributes[infoAttribute]))
		}
	}
	return p, nil
}

func (s *state) Holder(ctx context.Context) (*backend.LockInfo, error) {
	found, err := s.look(ctx)
	return found.holder(), err
}

func (s *state) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	if !s.hasLock() {
		return "", backend.ErrNoLocks
	}
	info.Path = s.lockID()
	if s.lockFile {
		if err := s.takeFile(ctx, info); err != nil {
			return "", err
		}
	}
	if s.table == nil {
		return info.ID, nil
	}
	if err := s.takeItem(ctx, info); err != nil {
		return "", errors.Join(err, s.dropFile(ctx, info.ID))
	}
	s.repairDigest(ctx)
	return info.ID, nil
}

func (s *state) takeFile(ctx context.Context, info backend.LockInfo) error {
	err := s.locks.Create(ctx, s.lockKey(), stored.EncodeLock(info))
	if errors.Is(err, s3bucket.ErrNoConditions) {
		return fmt.Errorf(`"use_lockfile" cannot be honoured: %w`, err)
	}
	if !errors.Is(err, backend.ErrChanged) {
		return err
	}
	found, err := s.look(ctx)
	if err != nil || found.file.ID == info.ID {
		return err
	}
	return refusal(found.holder())
}

func (s *state) takeItem(ctx context.Context, info backend.LockInfo) error {
	failure := s.table.put(ctx, item{hashKey: s.lockID(), infoAttribute: string(stored.EncodeLock(info))}, condition{attribute: hashKey})
	if failure == nil {
		return nil
	}
	found, err := s.look(ctx)
	switch {
	case found.item.ID == info.ID:
		return nil // an answer was lost
	case !errors.Is(failure, backend.ErrChanged):
		return failure
	case err != nil:
		return err
	case found.item.ID == "":
		return stored.ErrLockMoved
	}
	return refusal(&found.item)
}

// dropFile gives the file back when the item cannot be had.
func (s *state) dropFile(ctx context.Context, id string) error {
	if !s.lockFile {
		return nil
	}
	file, err := s.locks.Get(ctx, s.lockKey())
	if err != nil || stored.DecodeLock(file.Data).ID != id {
		return err
	}
	return s.locks.DeleteVersion(ctx, s.lockKey(), file.Version)
}

func refusal(holder *backend.LockInfo) error {
	if holder == nil {
		return stored.ErrLockMoved
	}
	return &backend.Locked{LockInfo: *holder}
}

func (s *state) TakeOver(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	found, err := s.look(ctx)
	switch {
	case err != nil:
		return "", err
	case found.holder() == nil:
		return s.Lock(ctx, info)
	case found.item.ID != "" && found.item.ID != from && found.item.ID != info.ID:
		return "", refusal(&found.item)
	case found.file.ID != "" && !found.fileBelongsTo(from) && !found.fileBelongsTo(info.ID):
		return "", refusal(&found.file)
	}
	info.Path = s.lockID()
	err = s.replaceParts(ctx, found, stored.EncodeLock(info))
	if errors.Is(err, backend.ErrChanged) {
		return "", s.lostRace(ctx, info.ID)
	}
	if err != nil {
		return "", err
	}
	if s.table != nil {
		s.repairDigest(ctx)
	}
	return info.ID, nil
}

func (s *state) replaceParts(ctx context.Context, found parts, info []byte) error {
	if s.table != nil {
		next := item{hashKey: s.lockID(), infoAttribute: string(info), replacesAttribute: found.file.ID}
		if err := s.table.put(ctx, next, found.unchanged()); err != nil {
			return err
		}
	}
	if !s.lockFile {
		return nil
	}
	_, err := s.locks.Replace(ctx, s.lockKey(), info, found.etag)
	return err
}

// lostRace says who has won. If that is ourselves an answer was lost, and another try completes the takeover.
func (s *state) lostRace(ctx context.Context, id string) error {
	holder, err := s.Holder(ctx)
	if err != nil {
		return err
	}
	if holder != nil && holder.ID == id {
		return stored.ErrLockMoved
	}
	return refusal(holder)
}

func (s *state) Unlock(ctx context.Context, id string) error {
	found, err := s.look(ctx)
	if err != nil || found.holder() == nil {
		return err
	}
	if found.item.ID != id && found.file.ID != id {
		return refusal(found.holder())
	}
	// A part that has changed since the look is no longer this holder's.
	if found.fileBelongsTo(id) {
		if err := s.locks.DeleteVersion(ctx, s.lockKey(), found.etag); err != nil && !errors.Is(err, backend.ErrChanged) {
			return err
		}
	}
	if found.item.ID == id {
		if err := s.table.delete(ctx, s.lockID(), found.unchanged()); !errors.Is(err, backend.ErrChanged) {
			return err
		}
	}
	return nil
}
