package files

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotilla-iac/flotilla/internal/store/seal"
)

const (
	bucket       = "flotilla-workspaces"
	cacheFor     = 7 * 24 * time.Hour
	cacheTimeout = time.Minute
)

// Cache keeps packs, sealed, in JetStream's object store. NATS may come back
// empty or have no JetStream at all, so no method fails: it only misses.
type Cache struct {
	NATS *nats.Conn
	Ring *seal.Ring
	// Name hides a hash, which would tell whether a guessed file is there.
	Name func(string) string
}

func (c *Cache) with(ctx context.Context, use func(context.Context, jetstream.ObjectStore) error) bool {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	js, err := jetstream.New(c.NATS)
	if err != nil {
		return false
	}
	store, err := js.ObjectStore(ctx, bucket)
	if err != nil {
		store, err = js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, TTL: cacheFor})
	}
	return err == nil && use(ctx, store) == nil
}

// has reports whether a pack is there, and will be for longer than a run takes.
func (c *Cache) has(ctx context.Context, hash string) (fresh bool) {
	c.with(ctx, func(ctx context.Context, store jetstream.ObjectStore) error {
		info, err := store.GetInfo(ctx, c.Name(hash))
		fresh = err == nil && time.Since(info.ModTime) < cacheFor/2 && !c.Ring.Rotating()
		return err
	})
	return fresh
}

func (c *Cache) put(ctx context.Context, hash string, data []byte) bool {
	return c.with(ctx, func(ctx context.Context, store jetstream.ObjectStore) error {
		_, err := store.PutBytes(ctx, c.Name(hash), c.Ring.Seal(hash, data))
		return err
	})
}

func (c *Cache) get(ctx context.Context, hash string) (data []byte) {
	c.with(ctx, func(ctx context.Context, store jetstream.ObjectStore) error {
		sealed, err := store.GetBytes(ctx, c.Name(hash))
		if err == nil {
			data, err = c.Ring.Open(hash, sealed)
		}
		return err
	})
	return data
}
