package driver

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// Errand is a read or write that is no part of a commit. One field besides ID is set.
// An owner that cannot make a write must give the run up.
type Errand struct {
	ID uint64
	// Read reads a file of the user's, or another stack.
	Read *host.Read
	// Save keeps a value for later owners, under the fence; see Config.Saved.
	Save *host.Save
	// Describe replaces the run's stored description, under the fence; see Config.Run.
	Describe *journal.Run
	// Recall asks the run's CLI for its engine.Request.Ephemeral, which comes in Found.Data.
	Recall bool
	// Keep has the run's CLI make a group durable; see engine.Mirror.
	Keep *messages.Keep
	// KeepFiles stores the user's files, so that the run can outlive its CLI.
	KeepFiles bool
	Barrier   *BarrierWrite
}

// BarrierWrite does to a lease.Barrier, in this order: Add, Done and, if asked, Wait.
type BarrierWrite struct {
	// Name is the barrier's within the run.
	Name      string
	Add, Done []string
	Wait      bool
}

// Result is how an errand went. The zero value is a write that was made.
type Result struct {
	// Found answers a Read.
	Found host.Found
	// Error says why a Read, Recall or Keep failed, why not all files could be kept, or why a
	// barrier could not be written.
	Error string
}

// Done takes the result of an errand.
func (d *Driver) Done(now time.Time, id uint64, result Result) {
	d.now = now
	then := d.errands[id]
	delete(d.errands, id)
	then(result)
}

func (d *Driver) errand(e Errand, then func(Result)) {
	d.lastErrand++
	e.ID = d.lastErrand
	d.errands[e.ID] = then
	d.work.Errands = append(d.work.Errands, e)
}

// description follows the writes of the run's description. One is under way at a
// time, so that none overtakes a later one.
type description struct {
	changed, writing bool
	// waiters run when the changes so far are stored.
	waiters []func()
}

// describe has the changes to d.run stored, and then runs the given functions.
func (d *Driver) describe(then ...func()) {
	d.description.changed = true
	d.description.waiters = append(d.description.waiters, then...)
}

func (d *Driver) storeDescription() {
	if !d.description.changed || d.description.writing {
		return
	}
	waiters := d.description.waiters
	d.description = description{writing: true}
	d.errand(Errand{Describe: new(d.run)}, func(Result) {
		d.description.writing = false
		for _, then := range waiters {
			then()
		}
	})
}
