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
	watchEvery = 20 * time.Millisecond
	// large is the size from which the child tells of every place that it evaluates.
	// Below it no system would end the child for its size, and the notes are saved.
	large = 128 << 20
	// What the coordinator must hold for a child is bounded by shares of the child's cap:
	// one note, such as a plan, and the window of host.Config.
	noteShare   = 16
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
	p := &parent{out: bufio.NewWriter(os.Stdout), limit: memory << 20}
	in := bufio.NewReader(os.Stdin)
	// A spare may wait long for its run, and has nothing to watch until then.
	_, _ = in.Peek(1) // receive meets the same error
	go p.watch()

	var start host.Start
	receive(in, &start)
	link := newLink(func(requests []host.Request) { p.send(note{Requests: requests}) })
	go func() {
		for {
			var replies []host.Reply
			receive(in, &replies)
			link.Tell(replies)
		}
	}()
	cfg := hostConfig(programs)
	cfg.Evaluating = p.evaluating
	cfg.Window = int(p.limit / windowShare)
	host.Serve(cfg, start, link)
	os.Exit(0)
}

// receive reads a frame, or exits: the coordinator has gone.
func receive(in *bufio.Reader, into any) {
	if readFrame(in, into) != nil {
		os.Exit(1)
	}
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
