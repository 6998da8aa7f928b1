package state

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Findings gives, by run, those of the runs that have ended after one revision of etcd,
// and the revision up to which it has looked.
func (s *Store) Findings(ctx context.Context, after int64) (found map[string][]engine.Finding, upTo int64, err error) {
	found = map[string][]engine.Finding{}
	upTo = after
	err = s.scan(ctx, endingsPrefix, 0, func(kv *mvccpb.KeyValue, revision int64) error {
		upTo = revision
		plain, err := s.open(ctx, kv, revision)
		if err != nil {
			return err
		}
		var ending engine.Ending
		err = wire.Unmarshal(plain, &ending)
		found[string(kv.Key[len(endingsPrefix):])] = ending.Summary.Findings
		return err
	}, clientv3.WithMinModRev(after+1))
	return found, upTo, err
}
