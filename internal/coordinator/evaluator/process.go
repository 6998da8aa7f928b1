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
func InChild(memory int, log *slog.Logger) Launcher {
	return func(start host.Start, listener Listener) Program {
		c := &child{link: newLink(listener.Requests)}
		go func() {
			why := c.run(start, memory)
			if len(c.stderr) > 0 {
				log.Warn("a run's evaluation wrote to its standard error", "run", start.Run.ID, "output", string(c.stderr))
			}
			listener.Lost(why)
		}()
		return c.link
	}
}

// child is the coordinator's side of one child process.
type child struct {
	link   *link
	stderr head
	// place and excess are from the latest notes that had them.
	place  *diag.Diagnostic
	excess string
}

// run returns when the process has ended, with what to say if that was too early.
func (c *child) run(start host.Start, memory int) diag.List {
	process, in, out, err := c.spawn(memory)
	if err != nil {
		return diag.Errorf("The run cannot be evaluated", "The coordinator could not start a process for it: %v.", err)
	}
	defer out.Close()
	go func() {
		defer in.Close()
		c.feed(in, start)
	}()
	go func() {
		// The feed may be stuck on a child that no longer reads.
		<-c.link.killed
		process.Kill()
	}()
	c.listen(bufio.NewReader(out))
	c.link.Kill()
	return c.explain(process.Wait())
}

func (c *child) spawn(memory int) (_ *proc.Process, in io.WriteCloser, out *os.File, err error) {
	// This name stays with the running binary when an upgrade has replaced its file.
	self := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, nil, nil, err
		}
	}
	cmd := exec.Command(self, childArgument, strconv.Itoa(memory))
	cmd.Args[0] = os.Args[0]
	// The child has no use for the fleet's credentials and the state key.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FLOTILLA_") })
	cmd.Stderr = &c.stderr
	out, childOut, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer childOut.Close()
	cmd.Stdout = childOut
	var process *proc.Process
	in, err = cmd.StdinPipe()
	if err == nil {
		process, err = proc.Start(cmd)
	}
	if err != nil {
		out.Close()
	}
	return process, in, out, err
}

// feed writes to the child until either has gone. All replies that have come while one
// frame was being written share the next.
func (c *child) feed(in io.Writer, start host.Start) {
	w := bufio.NewWriter(in)
	for frame := mustEncode(start); writeFrame(w, frame) == nil && w.Flush() == nil; {
		replies, open := c.link.Receive(true)
		if !open {
			return
		}
		frame = mustEncode(replies)
	}
}

// listen reads from the child until it has gone.
func (c *child) listen(out io.Reader) {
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
			c.link.Send(n.Requests)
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
