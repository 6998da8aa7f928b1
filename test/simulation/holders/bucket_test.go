package holders

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// bucket is a store with conditions, a lock, and a digest that is written apart from the
// document, as in S3 with a table. The world's mutex guards it.
type bucket struct {
	document []byte
	version  int
	digest   string
	lock     *backend.LockInfo
	objects  map[string]object
}

type object struct {
	data    []byte
	written time.Time
}

func digestOf(data []byte) string { return fmt.Sprintf("%x", md5.Sum(data)) }

func (b *bucket) read() (backend.Document, error) {
	switch {
	case b.digest != "" && b.digest != digestOf(b.document):
		return backend.Document{}, errors.New("the state does not match its digest")
	case b.version == 0:
		return backend.Document{}, nil
	}
	return backend.Document{Data: b.document, Version: fmt.Sprint(b.version)}, nil
}

var errNetwork = errors.New("connection reset")

// request carries out one request of a command, with whatever befalls it on the way there and back.
func (c *command) request(ctx context.Context, what string, effect func(*bucket) error) error {
	luck := c.luck(what)
	c.travel(ctx, luck)
	c.w.mu.Lock()
	faulty := !c.w.calm
	if c.dead || ctx.Err() != nil || faulty && (luck.Float64() < c.w.failures || c.w.isDown()) {
		c.w.mu.Unlock()
		return errNetwork
	}
	err := effect(&c.w.bucket)
	c.w.logf("%s: %s: %v", c.name, what, err)
	lost := faulty && luck.Float64() < c.w.failures
	if lost && what == "write" && err == nil {
		c.w.seen["a write whose answer was lost"]++
	}
	c.w.mu.Unlock()
	c.travel(ctx, luck)
	if lost || c.isDead() || ctx.Err() != nil {
		return errNetwork
	}
	return err
}

func (c *command) claim() {
	c.w.claims++
	c.held = c.w.claims
}

// link is a command's way to the bucket. It implements backend.State.
type link struct{ *command }

func (link) Address() string { return "model://state" }
func (link) Close() error    { return nil }

func (l link) Read(ctx context.Context) (document backend.Document, err error) {
	err = l.request(ctx, "read", func(b *bucket) (err error) {
		document, err = b.read()
		return err
	})
	return document, err
}

func (l link) Write(ctx context.Context, data []byte, previous string) (version string, err error) {
	coming := "coming " + digestOf(data)
	err = l.request(ctx, "clear the digest", func(b *bucket) error {
		b.digest = ""
		l.w.coming = coming
		return nil
	})
	if err != nil {
		return "", err
	}
	err = l.request(ctx, "write", func(b *bucket) error {
		if now, _ := b.read(); now.Version != previous {
			return backend.ErrChanged
		}
		l.w.checkSoleWriter(l.command, "wrote the document")
		b.document = data
		b.version++
		version = fmt.Sprint(b.version)
		return nil
	})
	if err != nil {
		return "", err
	}
	// The state is good without its digest.
	_ = l.request(ctx, "write the digest", func(b *bucket) error {
		if l.w.coming == coming {
			b.digest = digestOf(data)
		}
		return nil
	})
	l.w.mu.Lock()
	defer l.w.mu.Unlock()
	if l.dead && l.w.bucket.digest == "" {
		l.w.seen["a crash between state and digest"]++
	}
	return version, nil
}

func (l link) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	return l.TakeOver(ctx, "", info)
}

func (l link) TakeOver(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	if l.w.kind == noLock {
		return "", backend.ErrNoLocks
	}
	return info.ID, l.request(ctx, "lock from "+from, func(b *bucket) error {
		switch {
		case b.lock != nil && b.lock.ID != from && from != "" && b.lock.ID != info.ID:
			l.w.seen["two takers at once"]++
			fallthrough
		case b.lock != nil && b.lock.ID != from:
			return &backend.Locked{LockInfo: *b.lock}
		case b.lock != nil && (b.lock.Who == tofuWho || l.w.kind == noJournal):
			l.w.failf("%s took the lock of %s, who has no heartbeat", l.name, b.lock.Who)
		case b.lock != nil:
			l.w.seen["a takeover"]++
		}
		b.lock = &info
		l.w.locker = l.command
		if l.w.kind == noJournal {
			l.claim()
		}
		return nil
	})
}

func (l link) Holder(ctx context.Context) (holder *backend.LockInfo, err error) {
	err = l.request(ctx, "holder", func(b *bucket) error {
		holder = b.lock
		return nil
	})
	return holder, err
}

func (l link) Unlock(ctx context.Context, id string) error {
	return l.request(ctx, "unlock", func(b *bucket) error {
		if b.lock != nil && b.lock.ID != id {
			return &backend.Locked{LockInfo: *b.lock}
		}
		b.lock = nil
		return nil
	})
}

func (l link) Beside() backend.Objects {
	if l.w.kind == noJournal {
		return nil
	}
	return beside(l)
}

type beside struct{ *command }

func (o beside) Create(ctx context.Context, name string, data []byte) error {
	return o.request(ctx, "create "+name, func(b *bucket) error {
		if _, there := b.objects[name]; there {
			return backend.ErrChanged
		}
		b.objects[name] = object{data, time.Now()}
		if strings.HasSuffix(name, "-00000000") {
			o.claim()
		}
		return nil
	})
}

func (o beside) Read(ctx context.Context, name string) (data []byte, err error) {
	err = o.request(ctx, "read "+name, func(b *bucket) error {
		if data = b.objects[name].data; data == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	return data, err
}

func (o beside) List(ctx context.Context) (list []backend.Object, err error) {
	err = o.request(ctx, "list", func(b *bucket) error {
		for _, name := range slices.Sorted(maps.Keys(b.objects)) {
			list = append(list, backend.Object{Name: name, Age: time.Since(b.objects[name].written)})
		}
		return nil
	})
	return list, err
}

// Delete takes the names one at a time and in any order, so a crash may leave any part of them.
func (o beside) Delete(ctx context.Context, names ...string) error {
	for _, i := range o.luck("order").Perm(len(names)) {
		err := o.request(ctx, "delete "+names[i], func(b *bucket) error {
			delete(b.objects, names[i])
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
