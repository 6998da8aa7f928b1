// Package rpc carries typed messages and requests between peers over core NATS.
// Like NATS, it may lose any of them.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Body is a message's content.
type Body interface{ Kind() string }

// Incoming is a message that is not the answer to a request of ours.
type Incoming struct {
	From wire.Peer
	wire.Message
}

// Decode reads the body.
func (in *Incoming) Decode(v any) error { return wire.Unmarshal(in.Body, v) }

// Coordinator addresses a coordinator, or wire.AnyCoordinator.
func Coordinator(id string) wire.Peer { return wire.Peer{Role: wire.Coordinator, ID: id} }

const (
	kindReply = "reply"
	kindError = "error"
	// bounceToken follows a peer's inbox in the subject on which the server says
	// that nobody listens.
	bounceToken = ".bounce."
	// flushEvery paces a long message, so that the server does not take its reader for slow.
	flushEvery = 8
	// askAnother is how soon a request to any coordinator is repeated, since one
	// that is paused or cut off still gets its share of them.
	askAnother = 250 * time.Millisecond
)

// Conn is one peer's end. It is safe for concurrent use.
type Conn struct {
	nc     *nats.Conn
	self   wire.Peer
	log    *slog.Logger
	handle func(*Incoming)
	subs   []*nats.Subscription
	lastID atomic.Uint64
	// long keeps the frames of one long message together.
	long sync.Mutex

	mu       sync.Mutex
	partial  map[wire.Peer]*partial
	requests map[uint64]*request
}

type partial struct {
	wire.Assembler
	touched time.Time
}

type request struct {
	to     wire.Peer
	answer chan answer
}

type answer struct {
	message *wire.Message
	err     error
}

// New returns a peer's end of a NATS connection.
func New(nc *nats.Conn, self wire.Peer, log *slog.Logger) *Conn {
	return &Conn{nc: nc, self: self, log: log, partial: map[wire.Peer]*partial{}, requests: map[uint64]*request{}}
}

// Listen begins to receive. handle is called in the order of each sender's
// messages, and must not block.
func (c *Conn) Listen(handle func(*Incoming)) error {
	c.handle = handle
	queues := map[string]string{c.self.Inbox(): "", c.self.Inbox() + bounceToken + "*": ""}
	if c.self.Role == wire.Coordinator {
		queues = map[string]string{wire.Outboxes(c.self.ID): "", wire.Outboxes(wire.AnyCoordinator): "coordinators"}
	}
	for subject, queue := range queues {
		sub, err := c.nc.QueueSubscribe(subject, queue, c.receive)
		if err == nil {
			c.subs = append(c.subs, sub)
			err = sub.SetPendingLimits(-1, -1)
		}
		if err != nil {
			return fmt.Errorf("subscribing to %s: %w", subject, err)
		}
	}
	if err := c.nc.Flush(); err != nil {
		return fmt.Errorf("subscribing: %w", err)
	}
	if err := c.nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return fmt.Errorf("the NATS user %q may not act as a %s: %w", c.self.User, c.self.Role, err)
	}
	return nil
}

// Self is this end's address.
func (c *Conn) Self() wire.Peer { return c.self }

// Connected reports whether there is a connection to a NATS server.
func (c *Conn) Connected() bool { return c.nc.IsConnected() }

// Close stops receiving, after what was sent has reached the server.
func (c *Conn) Close() {
	for _, sub := range c.subs {
		_ = sub.Unsubscribe() // fails only if the connection is closed
	}
	if c.nc.IsConnected() {
		_ = c.nc.FlushTimeout(time.Second) // whatever is lost is sent again or inquired after
	}
}

// Send sends a message that needs no answer. trace is a traceparent, or empty.
func (c *Conn) Send(to wire.Peer, body Body, trace string) {
	if err := c.publish(to, wire.Message{Kind: body.Kind(), ID: c.lastID.Add(1), Trace: trace}, body, ""); err != nil {
		c.log.Debug("message not sent", "kind", body.Kind(), "error", err)
	}
}

// Reply answers a request with a value, or with an error if that is not nil.
func (c *Conn) Reply(to *Incoming, value any, failure error) {
	m := wire.Message{Kind: kindReply, ID: c.lastID.Add(1), ReplyTo: to.ID, Trace: to.Trace}
	if failure != nil {
		m.Kind, value = kindError, encodeError(failure)
	}
	err := c.publish(to.From, m, value, "")
	if err != nil && failure == nil && !errors.Is(err, ErrUnreachable) {
		c.Reply(to, nil, err)
	}
}

// Request sends a request, and decodes its answer into reply. It gives up
// with ErrUnreachable if nobody listens, or after patience in which no part of a
// message has come from that peer.
func (c *Conn) Request(ctx context.Context, to wire.Peer, body Body, reply any, patience time.Duration) error {
	id := c.lastID.Add(1)
	r := &request{to: to, answer: make(chan answer, 1)}
	c.mu.Lock()
	c.requests[id] = r
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.requests, id)
		c.mu.Unlock()
	}()
	bounce := ""
	if c.self.Role != wire.Coordinator {
		bounce = c.self.Inbox() + bounceToken + strconv.FormatUint(id, 10)
	}
	send := func() error { return c.publish(to, wire.Message{Kind: body.Kind(), ID: id}, body, bounce) }
	if err := send(); err != nil {
		return err
	}
	var again <-chan time.Time
	if to.ID == wire.AnyCoordinator {
		again = time.Tick(askAnother)
	}
	timeout := time.NewTicker(patience)
	defer timeout.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-again:
			if err := send(); err != nil {
				return err
			}
		case <-timeout.C:
			if !c.arriving(to, patience) {
				return fmt.Errorf("%w: no answer in %s", ErrUnreachable, patience)
			}
		case a := <-r.answer:
			switch {
			case a.err != nil:
				return a.err
			case a.message.Kind == kindError:
				return decodeError(a.message.Body)
			default:
				return wire.Unmarshal(a.message.Body, reply)
			}
		}
	}
}

func (c *Conn) arriving(from wire.Peer, within time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.partial[from]
	return p != nil && time.Since(p.touched) < within
}

func (c *Conn) publish(to wire.Peer, m wire.Message, body any, bounce string) (err error) {
	subject := c.self.Outbox(to.ID)
	if c.self.Role == wire.Coordinator {
		subject, m.From = to.Inbox(), c.self.ID
	}
	if m.Body, err = wire.Marshal(body); err != nil {
		return err
	}
	frames, err := wire.Frames(m, int(min(c.nc.MaxPayload(), 1<<20)))
	if err != nil {
		return err
	}
	if len(frames) > 1 {
		c.long.Lock()
		defer c.long.Unlock()
	}
	for i, frame := range frames {
		err := c.nc.PublishMsg(&nats.Msg{Subject: subject, Reply: bounce, Data: frame})
		if err == nil && i%flushEvery == flushEvery-1 {
			err = c.nc.Flush()
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
	}
	return nil
}

func (c *Conn) receive(msg *nats.Msg) {
	if _, id, bounced := strings.Cut(msg.Subject, c.self.Inbox()+bounceToken); bounced {
		n, _ := strconv.ParseUint(id, 10, 64)
		c.answer(n, nil, answer{err: fmt.Errorf("%w: no coordinator listens", ErrUnreachable)})
		return
	}
	from, m, err := c.assemble(msg)
	switch {
	case err != nil:
		c.refuse(from, err)
	case m == nil:
	case m.Kind == kindError && m.ReplyTo == 0:
		c.failAll(from, decodeError(m.Body))
	case m.ReplyTo != 0:
		c.answer(m.ReplyTo, &from, answer{message: m})
	default:
		c.handle(&Incoming{From: from, Message: *m})
	}
}

func (c *Conn) assemble(msg *nats.Msg) (from wire.Peer, m *wire.Message, err error) {
	if c.self.Role == wire.Coordinator {
		if from, err = wire.Sender(msg.Subject); err != nil {
			return from, nil, err
		}
	} else {
		from = Coordinator(wire.From(msg.Data))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.partial[from]
	if p == nil {
		p = &partial{}
	}
	m, err = p.Add(msg.Data)
	switch {
	case p.Idle():
		delete(c.partial, from)
	case m == nil:
		p.touched, c.partial[from] = time.Now(), p
		for peer, other := range c.partial {
			if time.Since(other.touched) > time.Minute {
				delete(c.partial, peer)
			}
		}
	}
	return from, m, err
}

// refuse deals with a frame that cannot be read. One from a newer release fails
// the requests on both sides, so that the user learns why.
func (c *Conn) refuse(from wire.Peer, err error) {
	c.log.Warn("message refused", "role", from.Role, "from", from.ID, "error", err)
	if !errors.Is(err, wire.ErrNewer) {
		return
	}
	c.failAll(from, err)
	if c.self.Role == wire.Coordinator {
		c.Reply(&Incoming{From: from}, nil, fmt.Errorf("coordinator %s refused a %w", c.self.ID, err))
	}
}

// answer ends a request, if the answer is from whom it was sent to. A nil sender is the server.
func (c *Conn) answer(id uint64, from *wire.Peer, a answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.requests[id]; r != nil && (from == nil || r.answerableBy(*from)) {
		delete(c.requests, id)
		r.answer <- a
	}
}

func (c *Conn) failAll(from wire.Peer, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, r := range c.requests {
		if r.answerableBy(from) {
			delete(c.requests, id)
			r.answer <- answer{err: err}
		}
	}
}

func (r *request) answerableBy(from wire.Peer) bool {
	return r.to == from || r.to.Role == wire.Coordinator && from.Role == wire.Coordinator
}
