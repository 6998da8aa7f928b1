package diy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
)

// Update is one entry of a stack's history, as Pulumi stores it.
type Update struct {
	Kind string `json:"kind"`
	// StartTime and EndTime are in seconds since 1970.
	StartTime   int64             `json:"startTime"`
	Message     string            `json:"message"`
	Environment map[string]string `json:"environment"`
	// Config is as in the stack's file: a secret is a map whose only key is "secure".
	Config value.Map `json:"config"`
	// Version is 0 in every backend of this kind.
	Version         int64          `json:"version"`
	Result          string         `json:"result"`
	EndTime         int64          `json:"endTime"`
	ResourceChanges map[string]int `json:"resourceChanges,omitempty"`
}

func (s *Stack) historyPrefix() string { return s.Prefix + historyDir + s.stem + "/" }
func (s *Stack) backupsPrefix() string { return s.Prefix + backupsDir + s.stem + "/" }

// Record adds an update to the history, with the checkpoint that it left.
func (s *Stack) Record(ctx context.Context, u Update, document []byte) error {
	entry, err := json.Marshal(u)
	if err != nil {
		return err
	}
	now := time.Now().UnixNano()
	ext := ".json" + string(s.packing)
	stem := fmt.Sprintf("%s%s-%d", s.historyPrefix(), s.Name.Stack, now)
	packed := s.packing.pack(document)
	files := map[string][]byte{stem + ".history" + ext: s.packing.pack(entry), stem + ".checkpoint" + ext: packed}
	if s.backups {
		files[fmt.Sprintf("%s%s.%d%s", s.backupsPrefix(), s.Name.Stack, now, ext)] = packed
	}
	var puts errgroup.Group
	for key, data := range files {
		puts.Go(func() error { return s.Bucket.Put(ctx, key, data) })
	}
	return puts.Wait()
}

// Page gives one page of a list, the first being 1. With no size it gives all.
func Page[T any](all []T, size, page int) []T {
	if size <= 0 {
		return all
	}
	size = min(size, len(all))
	start := min(min(max(page, 1)-1, len(all))*size, len(all))
	return all[start:min(start+size, len(all))]
}

// History gives a Page of the updates, the latest first.
func (s *Stack) History(ctx context.Context, size, page int) ([]Update, error) {
	objects, err := s.Bucket.List(ctx, s.historyPrefix())
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o backend.Object) bool { return !strings.HasSuffix(trimPacking(o.Name), ".history.json") })
	slices.Reverse(objects)
	objects = Page(objects, size, page)
	updates := make([]Update, len(objects))
	var reads errgroup.Group
	reads.SetLimit(bucket.Connections)
	for i, object := range objects {
		reads.Go(func() error { return s.readJSON(ctx, s.historyPrefix()+object.Name, &updates[i]) })
	}
	return updates, reads.Wait()
}

// readJSON leaves into as it is if there is no such file.
func (s *Stack) readJSON(ctx context.Context, key string, into any) error {
	file, err := s.Bucket.Get(ctx, key)
	if err != nil || file.Version == "" {
		return err
	}
	// A whole number in a configuration keeps all its digits.
	decoder := json.NewDecoder(bytes.NewReader(unpack(file.Data)))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%s is damaged: %w", s.Bucket.URL(key), err)
	}
	return nil
}

// Bequeath copies the history and the tags to a stack of another name.
func (s *Stack) Bequeath(ctx context.Context, heir *Stack) error {
	objects, err := s.Bucket.List(ctx, s.historyPrefix())
	if err != nil {
		return err
	}
	moves := map[string]string{s.tagsKey(): heir.tagsKey()}
	for _, object := range objects {
		moves[s.historyPrefix()+object.Name] = heir.historyPrefix() + heir.Name.Stack + strings.TrimPrefix(object.Name, s.Name.Stack)
	}
	var copies errgroup.Group
	// Each may hold a whole checkpoint in memory.
	copies.SetLimit(4)
	for from, to := range moves {
		copies.Go(func() error {
			file, err := s.Bucket.Get(ctx, from)
			if err != nil || file.Version == "" {
				return err
			}
			return s.Bucket.Put(ctx, to, file.Data)
		})
	}
	return copies.Wait()
}
