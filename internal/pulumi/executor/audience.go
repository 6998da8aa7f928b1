package executor

import (
	"container/list"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// listener is a job that can show the user a plugin's output.
type listener struct {
	urn string
	log func(text string)
	// fail, for a session, reports an error that the user's code has logged.
	fail func(message string)
}

// audience gives what a plugin says to the job that it is about, or else to the
// newest. The zero value is ready.
type audience struct {
	mu        sync.Mutex
	listeners list.List
	unheard   []string
}

// mostUnheard bounds what is kept for the next job while there is none.
const mostUnheard = 200

// join adds a listener until leave is called.
func (a *audience) join(l *listener) (leave func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, text := range a.unheard {
		l.log(text)
	}
	a.unheard = nil
	e := a.listeners.PushFront(l)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.listeners.Remove(e)
	}
}

func (a *audience) find(match func(*listener) bool) *listener {
	for e := a.listeners.Front(); e != nil; e = e.Next() {
		if l := e.Value.(*listener); match(l) {
			return l
		}
	}
	return nil
}

func (a *audience) print(line string) { a.log(&pulumirpc.LogRequest{Message: line}) }

func (a *audience) log(req *pulumirpc.LogRequest) {
	if session := a.deliver(req); session != nil {
		session.fail(req.Message)
	}
}

// deliver shows a message, unless it is an error for the session that it returns.
func (a *audience) deliver(req *pulumirpc.LogRequest) (session *listener) {
	a.mu.Lock()
	defer a.mu.Unlock()
	l := a.find(func(l *listener) bool { return req.Urn != "" && l.urn == req.Urn })
	if l == nil && req.Severity == pulumirpc.LogSeverity_ERROR {
		if session = a.find(func(l *listener) bool { return l.fail != nil }); session != nil {
			return session
		}
	}
	if l == nil {
		l = a.find(func(*listener) bool { return true })
	}
	if l != nil {
		l.log(logLine(req))
	} else if len(a.unheard) < mostUnheard {
		a.unheard = append(a.unheard, logLine(req))
	}
	return nil
}
