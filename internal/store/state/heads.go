package state

import (
	"context"
	"net/url"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Revisions gives that of every stack, by its name.
func (s *Store) Revisions(ctx context.Context) (map[string]int64, error) {
	revisions := map[string]int64{}
	err := s.scan(ctx, headsPrefix, 0, func(kv *mvccpb.KeyValue, _ int64) error {
		name, err := url.PathUnescape(string(kv.Key[len(headsPrefix):]))
		revisions[name] = kv.ModRevision
		return err
	})
	return revisions, err
}
