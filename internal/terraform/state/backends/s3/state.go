package s3

// With a table, readers refuse a state that differs from the digest there, and the two
// cannot be written together. They do accept a state that has no digest. So a write
// first replaces the digest with a note of what is coming, and replaces that note, if it
// is still there, with the new digest afterwards. Wherever a writer dies or is paused,
// no digest is stale, and the next holder of the lock completes a note that has come true.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// The attributes of the digest's item.
const (
	digestAttribute = "Digest"
	comingAttribute = "FlotillaComing"
)

// digestPatience is how long another tool may take between its state and its digest.
const digestPatience = 10 * time.Second

var errDigest = errors.New("the state does not match its digest")

type state struct {
	*store
	path string
}

func (s *state) Address() string { return s.bucket.URL(s.path) + s.where }

func (s *state) Beside() backend.Objects { return bucket.Folder(s.bucket, s.path+stored.Beside) }

func (s *state) lockID() string   { return s.bucket.Name + "/" + s.path }
func (s *state) digestID() string { return s.lockID() + "-md5" }

func (s *state) Read(ctx context.Context) (document backend.Document, err error) {
	rule := retry.Rule{If: retry.On(errDigest), Pause: time.Second, Until: time.Now().Add(digestPatience)}
	err = rule.Do(ctx, func() (err error) {
		if document, err = s.bucket.Get(ctx, s.path); err != nil {
			return err
		}
		return s.checkDigest(ctx, document.Data)
	})
	return document, err
}

func (s *state) checkDigest(ctx context.Context, data []byte) error {
	if s.table == nil {
		return nil
	}
	found, err := s.table.get(ctx, s.digestID())
	if errors.Is(err, backend.ErrDenied) {
		return nil // those who only read a stack's outputs often have no rights on its table
	}
	if err != nil {
		return err
	}
	digest := found[digestAttribute]
	if digest == "" || digest == stored.Sum(data) {
		return nil
	}
	advice := fmt.Sprintf("set %s in that item to %s", digestAttribute, stored.Sum(data))
	if len(data) == 0 {
		advice = "delete that item"
	}
	return fmt.Errorf("%s: %w, which is %s in the item %q of the DynamoDB table %s. Something has changed the one without the other. If the bucket has the right state, %s",
		s.Address(), errDigest, digest, s.digestID(), s.table.name, advice)
}

func (s *state) Write(ctx context.Context, data []byte, previous string) (string, error) {
	if s.table == nil {
		return s.bucket.Replace(ctx, s.path, data, previous)
	}
	sum := stored.Sum(data)
	if err := s.table.put(ctx, item{hashKey: s.digestID(), comingAttribute: sum}, condition{}); err != nil {
		return "", err
	}
	written, err := s.bucket.Replace(ctx, s.path, data, previous)
	if err == nil {
		s.putDigest(ctx, sum)
	}
	return written, err
}

// putDigest may fail, since the state is good without.
func (s *state) putDigest(ctx context.Context, sum string) {
	_ = s.table.put(ctx, item{hashKey: s.digestID(), digestAttribute: sum}, condition{comingAttribute, sum})
}

// repairDigest completes the write of a holder that died. It may fail, as putDigest may.
func (s *state) repairDigest(ctx context.Context) {
	found, err := s.table.get(ctx, s.digestID())
	if err != nil || found[comingAttribute] == "" {
		return
	}
	document, err := s.bucket.Get(ctx, s.path)
	if err == nil && stored.Sum(document.Data) == found[comingAttribute] {
		s.putDigest(ctx, found[comingAttribute])
	}
}
