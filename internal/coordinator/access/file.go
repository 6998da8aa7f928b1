package access

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

const readEvery = 250 * time.Millisecond

// File is an access file whose edits are followed. It is safe for concurrent use.
type File struct {
	path  string
	first reading
	rules atomic.Pointer[Rules]
	bad   atomic.Bool
}

// reading is what one look at the file found.
type reading struct{ content, failure string }

// Open reads a file, which must be good.
func Open(path string) (*File, error) {
	f := &File{path: path}
	f.first = f.read()
	return f, f.take(f.first)
}

// Rules gives the last good ones. A nil File has none.
func (f *File) Rules() *Rules {
	if f == nil {
		return nil
	}
	return f.rules.Load()
}

// Bad reports whether the file's latest edit was refused.
func (f *File) Bad() bool { return f != nil && f.bad.Load() }

// Follow takes up each edit until ctx ends, and tells of it with its error. An edit
// counts only once it has been read twice, so that a file is not taken half written.
func (f *File) Follow(ctx context.Context, edited func(error)) {
	taken, last := f.first, f.first
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(readEvery):
		}
		now := f.read()
		if now == last && now != taken {
			taken = now
			edited(f.take(now))
		}
		last = now
	}
}

func (f *File) read() reading {
	content, err := os.ReadFile(f.path)
	if err != nil {
		return reading{failure: err.Error()}
	}
	return reading{content: string(content)}
}

func (f *File) take(r reading) error {
	if r.failure != "" {
		f.bad.Store(true)
		return fmt.Errorf("reading the access file: %s", r.failure)
	}
	rules, err := Parse(f.path, []byte(r.content))
	f.bad.Store(err != nil)
	if err == nil {
		f.rules.Store(rules)
	}
	return err
}
