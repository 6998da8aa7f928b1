package terminal

import (
	"fmt"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

func creating(stage engine.Stage, address, text string) engine.Progress {
	return engine.Progress{Stage: stage, Address: address, Action: engine.ActionCreate, Text: text, Took: 11 * time.Second}
}

func TestPlainLinesKeepWaitingApartFromWorking(t *testing.T) {
	b, start := newBoard(false, false), time.Now()
	at := func(seconds time.Duration) time.Time { return start.Add(seconds * time.Second) }
	b.record(creating(engine.StageWaiting, "a.b", "edge_gateway gw-1, 3 ahead"), at(0))
	b.record(creating(engine.StageWaiting, "a.b", "edge_gateway gw-1, 2 ahead"), at(1))
	b.remind(at(10))
	b.record(creating(engine.StageStarted, "a.b", ""), at(60))
	b.remind(at(69))
	b.remind(at(70))
	b.remind(at(71))
	b.record(creating(engine.StageDone, "a.b", "i-\x1b[2J\n"), at(71))
	b.remind(at(200))
	same(t, string(b.take()), `a.b: waiting for edge_gateway gw-1, 3 ahead
a.b: waiting for edge_gateway gw-1, 2 ahead [10s so far, 1 waiting in all]
a.b: Creating...
a.b: Still creating... [10s elapsed]
a.b: Creation complete after 11s [id=i-\x1b[2J]
`)
}

func TestLiveViewFitsTheScreen(t *testing.T) {
	b, now := newBoard(false, true), time.Now()
	for i := range 1000 {
		b.record(creating(engine.StageWaiting, fmt.Sprintf("a.b[%d]", i), "a very long name of a limit"), now)
	}
	b.record(creating(engine.StageStarted, "a.b[0]", ""), now)
	b.record(creating(engine.StageFailed, "a.b[1]", ""), now)
	same(t, b.rows(now.Add(3*time.Second), 44, 4), []string{
		"  a.b[0]: Creating... 3s",
		"  a.b[2]: waiting for a very long nam... 3s",
		"0 done, 1 working, 998 waiting, 1 failed",
	})
	same(t, string(b.take()), "a.b[1]: Creation errored after 11s\n")
}

func BenchmarkBoard(b *testing.B) {
	now := time.Now()
	for b.Loop() {
		board := newBoard(true, true)
		for _, stage := range []engine.Stage{engine.StageWaiting, engine.StageStarted, engine.StageDone} {
			for i := range 100_000 {
				board.record(creating(stage, fmt.Sprintf("a.b[%d]", i), "x"), now)
				if i%1000 == 0 {
					board.take()
					board.rows(now, 80, 24)
				}
			}
		}
	}
}

func TestTheLiveViewMakesWayForAProvisioner(t *testing.T) {
	b := newBoard(false, true)
	event := engine.Progress{Stage: engine.StageStarted, Address: "a.b", Action: engine.ActionProvision}
	b.record(event, time.Time{})
	b.record(event, time.Time{})
	if said := string(b.take()); b.drawn() || said != "a.b: Provisioning with 'local-exec'...\n" {
		t.Errorf("while it works: drawn %v, and said %q", b.drawn(), said)
	}
	event.Stage = engine.StageDone
	b.record(event, time.Time{})
	if !b.drawn() {
		t.Error("the view did not come back")
	}
}
