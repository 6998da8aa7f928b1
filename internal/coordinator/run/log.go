package run

import (
	"errors"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// PassLog hands what a worker's providers have logged to the CLI that started the run, and keeps nothing.
func (r *Run) PassLog(from wire.Peer, batch messages.Log) error {
	if _, ok := r.served.Load(from); !ok {
		return errors.New("the run has given this worker no task")
	}
	if !r.clientPresent() {
		return errors.New("the command that started the run has gone")
	}
	return r.shared.Bus.Request(r.ctx, r.info.Client, batch, &messages.Empty{}, messages.LogPatience)
}
