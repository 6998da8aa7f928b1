package driver

import (
	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

// values follows what the program records, from its request to its commit.
//
// The program does not wait for that commit. Its intents and edits need not either,
// since commits keep their order. Only what would leave the driver some other way
// is held back here.
type values struct {
	// uncommitted holds the values on their way to etcd, oldest first.
	uncommitted []uncommittedValue
}

type uncommittedValue struct {
	id uint64
	// followers are the requests that wait for the value's commit.
	followers []host.Request
}

// mustWait reports whether a request could make known a value that may yet be lost.
func (v *values) mustWait(r host.Request) bool {
	return len(v.uncommitted) > 0 && (r.Answer != nil || r.Show != nil || r.Save != nil || r.Approve != nil)
}

func (v *values) hold(r host.Request) {
	latest := &v.uncommitted[len(v.uncommitted)-1]
	latest.followers = append(latest.followers, r)
}

func (d *Driver) record(id uint64, value *journal.Value) {
	if !d.run.Recording {
		d.ProgramLost(d.now, diag.Errorf("The run cannot be resumed", "A coordinator of an earlier release had it, and did not record the files, "+
			"times and random values that it used. What it had done is kept. Run the command again to go on."))
		return
	}
	d.values.uncommitted = append(d.values.uncommitted, uncommittedValue{id: id})
	d.sched.Record(value)
}

func (d *Driver) valueCommitted() {
	oldest := d.values.uncommitted[0]
	d.values.uncommitted = d.values.uncommitted[1:]
	d.reply(host.Reply{ID: oldest.id})
	for _, r := range oldest.followers {
		d.serve(r)
	}
}
