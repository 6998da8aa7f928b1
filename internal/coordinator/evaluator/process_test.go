package evaluator

import (
	"log/slog"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

var hoard [][]byte

// programs are run by this test binary as its own child.
var programs = map[string]engine.Program{
	// The system ends this one, as under a container's limit, once it is known to be large.
	"refused memory": func(h engine.Host) {
		hoard = append(hoard, make([]byte, 2*large))
		h.Evaluating("local.early", hcl.Range{})
		h.Wait(engine.Call{Provider: &engine.Provider{Key: "p"}})
		h.Evaluating("local.culprit", hcl.Range{Filename: "main.tf", Start: hcl.Pos{Line: 7}})
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	},
	"huge message": func(h engine.Host) {
		h.Show("", make([]byte, 40<<20))
		h.Finish(engine.Summary{})
	},
	// Each call is small enough, and the program keeps none of them.
	"flood": func(h engine.Host) {
		for i := 0; ; i++ {
			h.Evaluating("thing.many", hcl.Range{})
			h.Call(engine.Call{Provider: &engine.Provider{Key: "p"}, Address: strconv.Itoa(i), Payload: make([]byte, 1<<20)}, nil)
		}
	},
}

func TestMain(m *testing.M) {
	ServeIfChild(programs)
	m.Run()
}

// play runs a program in a child until it is lost, and returns why.
func play(t *testing.T, name string, memory int, hear func(host.Request, Program)) string {
	requests := make(chan []host.Request, 1000)
	lost := make(chan diag.List, 1)
	program := InChild(memory, slog.New(slog.DiscardHandler))(host.Start{Language: name}, Listener{
		Requests: func(some []host.Request) { requests <- some },
		Lost: func(why diag.List) {
			close(requests)
			lost <- why
		},
	})
	t.Cleanup(program.Kill)
	for some := range requests {
		for _, r := range some {
			hear(r, program)
		}
	}
	return (<-lost)[0].String()
}

func says(t *testing.T, got string, words ...string) {
	t.Helper()
	for _, want := range words {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in: %s", want, got)
		}
	}
}

func TestALargeChildThatTheSystemEndsIsNamed(t *testing.T) {
	why := play(t, "refused memory", DefaultMemory, func(r host.Request, p Program) {
		// The child measures itself by its clock, and gives no sign of having done so.
		if r.Call != nil {
			time.AfterFunc(20*watchEvery, func() { p.Tell([]host.Reply{{ID: r.ID, Outcome: &engine.Outcome{}}}) })
		}
	})
	says(t, why, "main.tf:7: local.culprit", "too much memory")
}

func TestAChildCannotFillItsCoordinator(t *testing.T) {
	const memory = 256
	held := 0
	count := func(r host.Request, _ Program) {
		if r.Call != nil {
			held += len(r.Call.Payload)
		}
		if r.Show != nil {
			held += len(r.Show.Message)
		}
	}
	says(t, play(t, "flood", memory, count), "thing.many", "A run may use 256 MiB")
	says(t, play(t, "huge message", memory, count), "may have 32 MiB", "-run-memory")
	if held == 0 || held > memory<<20/windowShare {
		t.Errorf("the coordinator was sent %d bytes", held)
	}
}
