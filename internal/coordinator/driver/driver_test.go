package driver

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/coordinator/sched"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// bench steps a driver whose program is played by the test.
type bench struct {
	*Driver
	clock time.Time
}

// takeOver gives the second owner of an approved run with a journal.
func takeOver(run journal.Run, entries ...journal.Entry) *bench {
	now := time.Unix(1e9, 0)
	run.Changes = true
	run.Approved = now
	return &bench{clock: now, Driver: New(Config{
		Run: run, Epoch: 2, Request: &engine.Request{}, Found: journal.NewStack(), Past: journal.Recall(entries),
		Rand: rand.New(rand.NewPCG(1, 1)), Occupancy: &sched.Occupancy{},
	}, now)}
}

// step passes on some requests and steps the driver. Errands succeed at once.
func (b *bench) step(requests ...host.Request) Work {
	b.Program(b.clock, requests)
	work := b.Step(b.clock)
	for _, e := range work.Errands {
		b.Done(b.clock, e.ID, Result{})
	}
	return work
}

// idle lets some time pass, and returns the run's end if that comes first.
func (b *bench) idle(d time.Duration, listening bool) *End {
	for until := b.clock.Add(d); b.clock.Before(until); b.clock = b.clock.Add(10 * time.Millisecond) {
		work := b.step()
		if work.End != nil {
			return work.End
		}
		if listening && len(work.Replies) > 0 {
			b.Program(b.clock, []host.Request{{Heard: true}})
		}
	}
	return nil
}

func failsWith(t *testing.T, end *End, words string) {
	t.Helper()
	if end == nil || end.Run.Status != journal.Failed || !strings.Contains(end.Ending.Summary.Diags.Err().Error(), words) {
		t.Errorf("want a failure that says %q, got %+v", words, end)
	}
}

var record = host.Request{ID: 1, Record: &journal.Value{Key: "uuid", Data: []byte("value")}}

func TestNothingOvertakesARecordedValue(t *testing.T) {
	b := takeOver(journal.Run{Recording: true})
	work := b.step(
		record,
		host.Request{ID: 2, Commit: &host.Commit{Key: "edit"}},
		host.Request{Show: &host.Show{Message: []byte("value")}},
		host.Request{ID: 3, Save: &host.Save{Name: "value"}},
	)
	if entries := work.Commit.Entries; len(entries) != 2 || entries[0].Value == nil || len(work.Events)+len(work.Errands) > 0 {
		t.Fatalf("before the commit: %+v", work)
	}
	b.Committed(b.clock)
	if work := b.step(); len(work.Events) != 1 || len(work.Errands) != 1 {
		t.Errorf("after the commit: %+v", work)
	}
}

func TestAnUnrecordedRunGoesOnUntilItNeedsAValue(t *testing.T) {
	b := takeOver(journal.Run{}, journal.Entry{Edit: "prior"})
	if b.step().Start == nil || b.idle(time.Second, true) != nil {
		t.Fatal("the run was not resumed")
	}
	if work := b.step(record, host.Request{ID: 2, Commit: &host.Commit{Key: "last"}}); work.Commit != nil || !work.Kill {
		t.Errorf("the run went on with a new value: %+v", work)
	}
	failsWith(t, b.idle(time.Second, true), "earlier release")

	if work := takeOver(journal.Run{}).step(record); work.Commit == nil {
		t.Errorf("a run that had changed nothing was stopped: %+v", work)
	}
}

func TestProgressForgivesLostOwners(t *testing.T) {
	b := takeOver(journal.Run{Recording: true, LostOwners: 2})
	b.step(host.Request{ID: 1, Commit: &host.Commit{Key: "edit"}})
	b.Committed(b.clock)
	if errands := b.step().Errands; len(errands) != 1 || errands[0].Describe.LostOwners != 0 {
		t.Errorf("after an edit, the errands are %+v", errands)
	}

	b = takeOver(journal.Run{Recording: true, LostOwners: 3})
	if b.step().Start != nil {
		t.Error("the program was started for a fourth owner")
	}
	failsWith(t, b.idle(time.Second, true), "outlived")
}

func TestOnlyAProgramThatStopsListeningIsKilled(t *testing.T) {
	b := takeOver(journal.Run{Recording: true})
	if b.idle(time.Minute, false) != nil {
		t.Fatal("a long evaluation was ended, though nobody had cancelled it")
	}
	b.Stop(b.clock, engine.Cancel)
	if b.idle(time.Minute, true) != nil {
		t.Fatal("a program that was winding up was killed")
	}
	if end := b.idle(2100*time.Millisecond, false); end == nil || !end.Ending.Cancelled {
		t.Errorf("a program that then spun led to %+v", end)
	}
}
