package evaluator

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/proc"
)

// The cap on a child's memory, in MiB: the default, and the least that a small run needs.
const (
	DefaultMemory = 4096
	LeastMemory   = 64
)

// InChild runs each program in a child process, which may use a number of MiB. The
// child is this very binary, whose main function must begin with ServeIfChild.
//
// Starting a process would add a sixth to a small plan, so one is kept ready. No
// process serves two runs.
func InChild(memory int, log *slog.Logger) Launcher {
	var mu sync.Mutex
	spare, _ := spawn(memory) // a run that finds no spare tries again, and has the error
	take := func() (*child, error) {
		mu.Lock()
		defer mu.Unlock()
		c := spare
		spare = nil
		if c != nil && !c.process.Exited() {
			return c, nil
		}
		if c != nil {
			c.out.Close()
		}
		return spawn(memory)
	}
	restock := func() {
		mu.Lock()
		defer mu.Unlock()
		if spare == nil {
			spare, _ = spawn(memory)
		}
	}
	return func(start host.Start, listener Listener) Program {
		link := newLink(listener.Requests)
		run := start.Run.ID
		go func() {
			c, err := take()
			if err != nil {
				listener.Lost(diag.Errorf("The run cannot be evaluated", "The coordinator could not start a process for it: %v.", err))
				return
			}
			go c.feed(mustEncode(start), link)
			listener.Lost(c.serve(link))
			if len(c.stderr) > 0 {
				log.Warn("a run's evaluation wrote to its standard error", "run", run, "output", string(c.stderr))
			}
			restock()
		}()
		return link
	}
}

// child is the coordinator's side of one child process.
type child struct {
	process *proc.Process
	in      io.Writer
	out     *os.File
	stderr  head
	// place and excess are from the latest notes that had them.
	place  *diag.Diagnostic
	excess string
}

func spawn(memory int) (c *child, err error) {
	// This name stays with the running binary when an upgrade has replaced its file.
	self := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		self, err = os.Executable()
	}
	if err != nil {
		return nil, err
	}
	out, childOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childOut.Close()
	c = &child{out: out}
	cmd := exec.Command(self, childArgument, strconv.Itoa(memory))
	cmd.Args[0] = os.Args[0]
	// The child has no use for the fleet's credentials and the state key.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FLOTILLA_") })
	cmd.Stdout = childOut
	cmd.Stderr = &c.stderr
	c.in, err = cmd.StdinPipe()
	if err == nil {
		c.process, err = proc.Start(cmd)
	}
	if err != nil {
		out.Close()
		return nil, err
	}
	return c, nil
}

// serve returns when the process has ended, with what to say if that was too early.
func (c *child) serve(link *link) diag.List {
	defer c.out.Close()
	go func() {
		// This cannot be left to feed, which may be stuck on a child that no longer reads.
		<-link.killed
		c.process.Kill()
	}()
	c.listen(link)
	link.Kill()
	return c.explain(c.process.Wait())
}

// feed writes to the child until either has gone. All replies that have come while one
// frame was being written share the next.
func (c *child) feed(frame []byte, link *link) {
	w := bufio.NewWriterSize(c.in, pipeSize)
	for writeFrame(w, frame) == nil && w.Flush() == nil {
		replies, open := link.Receive(true)
		if !open {
			return
		}
		frame = mustEncode(replies)
	}
}

// listen reads from the child until it has gone.
func (c *child) listen(link *link) {
	out := bufio.NewReaderSize(c.out, pipeSize)
	for {
		var n note
		if readFrame(out, &n) != nil {
			return
		}
		if n.Place != nil {
			c.place = n.Place
		}
		c.excess = n.Excess
		if len(n.Requests) > 0 {
			link.Send(n.Requests)
		}
	}
}

// explain says why the child has ended.
func (c *child) explain(exit error) diag.List {
	const kept = "What the run had done is kept."
	cause := fmt.Sprint(exit)
	if line, _, _ := bytes.Cut(c.stderr, []byte("\n")); len(line) > 0 {
		cause = string(line)
	}
	if c.place == nil {
		return diag.Errorf("The run's evaluation ended unexpectedly", "Its process on the coordinator ended (%s). %s Run the command again to go on.", cause, kept)
	}
	why := *c.place
	why.Summary = "The evaluation takes too much memory"
	why.Detail = fmt.Sprintf("Its process on the coordinator ended while it was large (%s), most likely because the system had no more to give it.", cause)
	if c.excess != "" {
		why.Detail = c.excess
	}
	if why.Address != "" || why.File != "" {
		why.Detail += " This is what it last worked on."
	}
	why.Detail += " Make its values smaller, or split the stack. " + kept
	return diag.List{why}
}

// head keeps the start of a child's output, which is where Go says why it has crashed.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const most = 4 << 10
	*h = append(*h, p[:min(len(p), most-len(*h))]...)
	return len(p), nil
}
