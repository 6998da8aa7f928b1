// Package mailbox is an unbounded queue from any goroutines to one. Senders
// never block, so two loops may write to each other without deadlock.
package mailbox

import "sync"

// Box holds what has been put and not yet taken.
type Box[T any] struct {
	mu    sync.Mutex
	items []T
	ready chan struct{}
}

// New returns an empty box.
func New[T any]() *Box[T] { return &Box[T]{ready: make(chan struct{}, 1)} }

// Put adds items.
func (b *Box[T]) Put(items ...T) {
	b.mu.Lock()
	b.items = append(b.items, items...)
	b.mu.Unlock()
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

// Ready yields after a Put. Take may still find nothing.
func (b *Box[T]) Ready() <-chan struct{} { return b.ready }

// Take empties the box, and returns its items in the order of Put.
func (b *Box[T]) Take() []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	items := b.items
	b.items = nil
	return items
}
