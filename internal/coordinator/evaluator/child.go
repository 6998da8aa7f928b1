package evaluator

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/gcpace"
)

const (
	// childArgument marks a child's command line. Its cap in MiB follows.
	childArgument = "evaluate"
	// watchEvery is how often the child measures itself.
	watchEvery = 50 * time.Millisecond
	// large is the size from which the child tells of every place that it evaluates.
	// Below it no system would end the child for its size, and the notes are saved.
	large = 128 << 20
	// What the coordinator must hold for a child is bounded by shares of the child's cap:
	// one note, such as a plan, and the window of host.Config.
	noteShare   = 8
	windowShare = 64
)

// ServeIfChild returns at once unless InChild has started this process. Then it runs
// the program that it is sent, and exits.
func ServeIfChild(programs map[string]engine.Program) {
	if len(os.Args) != 3 || os.Args[1] != childArgument {
		return
	}
	memory, err := strconv.ParseUint(os.Args[2], 10, 32)
	if err != nil {
		return
	}
	// Where the machine or the container runs short, Linux is to pick this process.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // other systems have no such file
	gcpace.Start()
	// A service manager signals all of a service's processes. If this one ended first,
	// the run would fail where it should be handed over.
	signal.Ignore(syscall.SIGTERM, os.Interrupt)
	p := &parent{out: bufio.NewWriterSize(os.Stdout, pipeSize), limit: memory << 20}
	in := bufio.NewReaderSize(os.Stdin, pipeSize)
	// A spare may wait long for its run, and has nothing to watch until then.
	_, _ = in.Peek(1) // receive meets the same error
	go p.watch()

	var start host.Start
	receive(in, &start)
	cfg := hostConfig(programs)
	cfg.Evaluating = p.evaluating
	cfg.Window = int(p.limit / windowShare)
	host.Serve(cfg, start, &pipeLink{parent: p, in: in})
	os.Exit(0)
}

// receive reads a frame, or exits: the coordinator has gone.
func receive(in *bufio.Reader, into any) {
	if readFrame(in, into) != nil {
		os.Exit(1)
	}
}

// pipeLink is the child's host.Link. A program that waits reads the pipe itself, since
// a goroutine in between would cost a wake-up at every step of a chain of calls.
type pipeLink struct {
	parent *parent
	in     *bufio.Reader
	// ahead is set while a goroutine reads for a program that is busy.
	ahead chan []host.Reply
	// heard is when the program last got replies.
	heard time.Time
}

// busyAfter is how long a program works before replies are looked for on its behalf.
const busyAfter = time.Millisecond

func (l *pipeLink) Send(requests []host.Request) { l.parent.send(note{Requests: requests}) }

func (l *pipeLink) Receive(wait bool) (replies []host.Reply, open bool) {
	switch {
	case l.ahead != nil && (wait || len(l.ahead) > 0):
		replies = <-l.ahead
		l.ahead = nil
	case wait:
		replies = l.read()
	case l.ahead == nil && time.Since(l.heard) > busyAfter:
		ahead := make(chan []host.Reply, 1)
		l.ahead = ahead
		go func() { ahead <- l.read() }()
	}
	if replies != nil {
		l.heard = time.Now()
	}
	return replies, true
}

// read waits for one frame, and takes along those that have come behind it.
func (l *pipeLink) read() (replies []host.Reply) {
	for more := true; more; more = l.in.Buffered() > 0 {
		var frame []host.Reply
		receive(l.in, &frame)
		replies = append(replies, frame...)
	}
	return replies
}

// parent is the child's way to the coordinator. It is safe for concurrent use.
type parent struct {
	// limit is the cap in bytes.
	limit uint64

	writing sync.Mutex
	out     *bufio.Writer

	mu      sync.Mutex
	place   diag.Diagnostic
	isLarge bool
}

func (p *parent) send(n note) {
	body := mustEncode(n)
	if most := p.limit / noteShare; uint64(len(body)) > most {
		p.exceed(fmt.Sprintf("A plan or a single call may have %d MiB on this coordinator, and one has %d. "+
			"The coordinator's -run-memory setting can allow more.", most>>20, len(body)>>20))
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	if writeFrame(p.out, body) != nil || p.out.Flush() != nil || n.Excess != "" {
		os.Exit(1)
	}
}

func (p *parent) evaluating(address string, at hcl.Range) {
	place := diag.Diagnostic{Address: address}.At(at)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isLarge && place != p.place {
		p.send(note{Place: new(place)})
	}
	p.place = place
}

// watch ends the process when it has passed its cap.
func (p *parent) watch() {
	// The collector works harder near the cap, so that garbage does not count against it.
	debug.SetMemoryLimit(int64(p.limit / 10 * 9))
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(watchEvery) {
		metrics.Read(samples)
		size := samples[0].Value.Uint64() - samples[1].Value.Uint64()
		if size > p.limit {
			p.exceed(fmt.Sprintf("A run may use %d MiB on the coordinator, whose -run-memory setting can allow more.", p.limit>>20))
		}
		p.mu.Lock()
		if size > large && !p.isLarge {
			p.isLarge = true
			p.send(note{Place: new(p.place)})
		}
		p.mu.Unlock()
	}
}

// exceed tells the coordinator which limit has been passed, and does not return.
func (p *parent) exceed(excess string) {
	p.mu.Lock()
	p.send(note{Place: new(p.place), Excess: excess})
}
