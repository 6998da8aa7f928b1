package host

import "iter"

// Coroutine runs a program in step with its caller, for a simulation or a test.
// The program runs only inside Step, also when it blocks for a file or a call, so
// the same replies in the same order give the same requests.
type Coroutine struct {
	resume func() (struct{}, bool)
	stop   func()
	link   steppedLink
}

// NewCoroutine returns a program that starts at the first Step. Stop must be called.
func NewCoroutine(cfg Config, start Start) *Coroutine {
	c := &Coroutine{}
	c.resume, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		c.link.yield = yield
		Serve(cfg, start, &c.link)
	})
	return c
}

// Step gives the program replies, runs it until it has to wait for more, and returns
// what it has asked for. After the program's end it does nothing.
func (c *Coroutine) Step(replies []Reply) []Request {
	c.link.replies = append(c.link.replies, replies...)
	c.resume()
	requests := c.link.requests
	c.link.requests = nil
	return requests
}

// Stop ends the program, as the loss of its driver would.
func (c *Coroutine) Stop() { c.stop() }

// steppedLink waits by handing control back to Step.
type steppedLink struct {
	yield    func(struct{}) bool
	requests []Request
	replies  []Reply
}

func (l *steppedLink) Send(requests []Request) { l.requests = append(l.requests, requests...) }

func (l *steppedLink) Receive(wait bool) ([]Reply, bool) {
	open := true
	if wait && len(l.replies) == 0 {
		open = l.yield(struct{}{})
	}
	replies := l.replies
	l.replies = nil
	return replies, open
}
