package coordinator

import (
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func (t *term) passLog(from wire.Peer, batch messages.Log) (messages.Empty, error) {
	r, driven := t.find(batch.Run)
	if !driven {
		return messages.Empty{}, rpc.ErrUnreachable
	}
	return messages.Empty{}, r.PassLog(from, batch)
}
