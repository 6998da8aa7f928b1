package run

import (
	"errors"
	"io/fs"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/driver"
	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/lease"
)

// programPrefix sets the names of what the program saves apart from the core's.
const programPrefix = "program-"

// runErrand blocks until an errand is done, and tells the driver.
func (r *Run) runErrand(e driver.Errand) {
	var result driver.Result
	var err error
	switch {
	case e.Read != nil:
		result.Found, err = r.read(*e.Read)
		result.Found.Missing = errors.Is(err, fs.ErrNotExist)
	case e.Save != nil:
		r.checkWrite(r.hold.Save(r.ctx, programPrefix+e.Save.Name, e.Save.Value))
	case e.Describe != nil:
		r.checkWrite(r.hold.Update(r.ctx, func(run *journal.Run) { *run = *e.Describe }))
	case e.Recall:
		err = r.files.Ask(messages.Recall{Run: r.info.ID}, &result.Found.Data)
	case e.Keep != nil:
		err = r.files.Ask(*e.Keep, &messages.Empty{})
	case e.KeepFiles:
		err = r.keepFiles()
	case e.Barrier != nil:
		err = r.writeBarrier(*e.Barrier)
		r.checkWrite(err)
	}
	if err != nil {
		result.Error = err.Error()
	}
	r.events.Put(func(d *driver.Driver, now time.Time) { d.Done(now, e.ID, result) })
}

func (r *Run) read(read host.Read) (found host.Found, err error) {
	switch read.Op {
	case host.ReadFile:
		found.Data, err = r.files.ReadFile(read.Name)
	case host.StatFile:
		found.Kind, err = r.files.Stat(read.Name)
	case host.ListFiles:
		found.Paths, err = r.files.List(read.Name)
	case host.ReadStack:
		found.Records, err = r.readStack(read.Name)
	}
	return found, err
}

// readStack gives another stack's records, from which the program takes only the outputs.
func (r *Run) readStack(name string) (map[string][]byte, error) {
	// Its outputs may be out of date.
	if err := r.shared.Store.MustBeChecked(r.ctx, name); err != nil {
		return nil, err
	}
	stack, err := r.shared.Store.Read(r.ctx, name, 0)
	if err != nil || stack.Revision == 0 {
		return nil, err
	}
	if err := r.shared.Guard.ReadOutputs(r.info, name); err != nil {
		return nil, err
	}
	return stack.Records, nil
}

func (r *Run) keepFiles() error {
	whole, err := r.files.Keep()
	if err != nil {
		r.log.Warn("the workspace was not stored", "error", err)
	} else if !whole {
		err = errors.New("the workspace is too large for etcd, and NATS has no room for the rest")
	}
	return err
}

func (r *Run) writeBarrier(w driver.BarrierWrite) (err error) {
	prefix := state.BarriersPrefix + r.info.ID + "/" + r.shared.Store.Name(w.Name) + "/"
	barrier := lease.NewBarrier(r.shared.Etcd, prefix, r.shared.Session.Key())
	if len(w.Add) > 0 {
		err = barrier.Add(r.ctx, w.Add...)
	}
	if err == nil && len(w.Done) > 0 {
		err = barrier.Done(r.ctx, w.Done...)
	}
	if err == nil && w.Wait {
		err = barrier.Wait(r.ctx)
	}
	return err
}
