package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	// chunkSize keeps a value well within etcd's 1.5 MiB for a request.
	chunkSize = 384 << 10
	// pointerMark starts a value that names its chunks; no sealed value starts so.
	pointerMark = '@'
	pageSize    = 10000
)

// put returns the operation that stores a sealed value, and its size. A large
// value's chunks are written at once; they count only when the operation is made.
func (s *Store) put(ctx context.Context, key string, plain []byte) (clientv3.Op, int, error) {
	return s.putWithin(ctx, key, plain, chunkSize)
}

// putWithin is put for a value that counts as large from a given size.
func (s *Store) putWithin(ctx context.Context, key string, plain []byte, most int) (clientv3.Op, int, error) {
	sealed := s.ring.Seal(key, plain)
	if len(sealed) <= most {
		return clientv3.OpPut(key, string(sealed)), len(key) + len(sealed), nil
	}
	// The time in the id tells Sweep which chunks may still be on their way.
	id := fmt.Sprintf("%d-%s", time.Now().Unix(), rand.Text()[:8])
	n := 0
	for chunk := range slices.Chunk(sealed, chunkSize) {
		op := clientv3.OpPut(fmt.Sprintf("%s%06d", chunkFolder(key, id), n), string(chunk))
		if _, err := s.txn(ctx, nil, []clientv3.Op{op}, nil); err != nil {
			return clientv3.Op{}, 0, err
		}
		n++
	}
	return clientv3.OpPut(key, string(pointerMark)+id), len(key) + len(id), nil
}

func (s *Store) putValue(ctx context.Context, key string, v any) (clientv3.Op, error) {
	plain, err := wire.Marshal(v)
	if err != nil {
		return clientv3.Op{}, err
	}
	op, _, err := s.put(ctx, key, plain)
	return op, err
}

func chunkFolder(key, id string) string { return chunksPrefix + key + " " + id + "/" }

// deleteAll returns the operations that delete the values under a prefix.
func deleteAll(prefixes ...string) (ops []clientv3.Op) {
	for _, p := range prefixes {
		ops = append(ops, clientv3.OpDelete(p, clientv3.WithPrefix()), clientv3.OpDelete(chunksPrefix+p, clientv3.WithPrefix()))
	}
	return ops
}

// sealed returns a value whole, as it was at a revision.
func (s *Store) sealed(ctx context.Context, kv *mvccpb.KeyValue, revision int64) ([]byte, error) {
	if len(kv.Value) == 0 || kv.Value[0] != pointerMark {
		return kv.Value, nil
	}
	resp, err := s.get(ctx, chunkFolder(string(kv.Key), string(kv.Value[1:])), clientv3.WithPrefix(), clientv3.WithRev(revision))
	if err != nil {
		return nil, err
	}
	whole := make([]byte, 0, len(resp.Kvs)*chunkSize)
	for _, chunk := range resp.Kvs {
		whole = append(whole, chunk.Value...)
	}
	return whole, nil
}

func (s *Store) open(ctx context.Context, kv *mvccpb.KeyValue, revision int64) ([]byte, error) {
	sealed, err := s.sealed(ctx, kv, revision)
	if err != nil {
		return nil, err
	}
	plain, err := s.ring.Open(string(kv.Key), sealed)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", kv.Key, err)
	}
	return plain, nil
}

// getPlain returns one value, or nil if there is none.
func (s *Store) getPlain(ctx context.Context, key string) (plain []byte, err error) {
	err = steadily(func() error {
		resp, err := s.get(ctx, key)
		if err != nil || len(resp.Kvs) == 0 {
			return err
		}
		plain, err = s.open(ctx, resp.Kvs[0], resp.Header.Revision)
		return err
	})
	return plain, err
}

func (s *Store) getValue(ctx context.Context, key string, v any) (found bool, err error) {
	plain, err := s.getPlain(ctx, key)
	if err != nil || plain == nil {
		return false, err
	}
	return true, wire.Unmarshal(plain, v)
}

// scan visits the keys under a prefix in order, as they were at a revision, or
// as they are if that is 0.
func (s *Store) scan(ctx context.Context, prefix string, revision int64, visit func(kv *mvccpb.KeyValue, revision int64) error, opts ...clientv3.OpOption) error {
	opts = append(opts, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(pageSize))
	for from := prefix; ; {
		resp, err := s.get(ctx, from, append(opts, clientv3.WithRev(revision))...)
		if err != nil {
			return err
		}
		if revision == 0 {
			revision = resp.Header.Revision
		}
		for _, kv := range resp.Kvs {
			if err := visit(kv, revision); err != nil {
				return err
			}
		}
		if !resp.More {
			return nil
		}
		from = string(resp.Kvs[len(resp.Kvs)-1].Key) + "\x00"
	}
}

// list decodes the values under a prefix.
func list[T any](ctx context.Context, s *Store, prefix string, revision int64) ([]T, error) {
	var all []T
	err := s.scan(ctx, prefix, revision, func(kv *mvccpb.KeyValue, revision int64) error {
		plain, err := s.open(ctx, kv, revision)
		if err != nil {
			return err
		}
		var v T
		err = wire.Unmarshal(plain, &v)
		all = append(all, v)
		return err
	})
	return all, err
}

// steadily starts a read of several requests again if etcd was compacted under it.
func steadily(read func() error) (err error) {
	for range 5 {
		if err = read(); !errors.Is(err, rpctypes.ErrCompacted) {
			break
		}
	}
	return err
}

// page decodes a number of the values under a prefix that come after a name, and gives
// the name of the last. If there is none, that is the name that it was given.
func page[T any](ctx context.Context, s *Store, prefix, after string, most int64) (values []T, last string, err error) {
	err = steadily(func() error {
		values, last = nil, after
		resp, err := s.get(ctx, prefix+after+"\x00", clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(most))
		if err != nil {
			return err
		}
		for _, kv := range resp.Kvs {
			plain, err := s.open(ctx, kv, resp.Header.Revision)
			if err != nil {
				return err
			}
			var v T
			if err := wire.Unmarshal(plain, &v); err != nil {
				return err
			}
			values = append(values, v)
			last = string(kv.Key[len(prefix):])
		}
		return nil
	})
	return values, last, err
}
