package evaluator

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// A coordinator and its child exchange frames: a length, and that much msgpack. The
// child gets a host.Start and then lists of host.Reply, and sends notes.

// note is a frame from the child.
type note struct {
	Requests []host.Request `msgpack:",omitempty"`
	// Place has only the address and the place of what is being evaluated. It is sent
	// while the child is large, so that it is known however the child ends.
	Place *diag.Diagnostic `msgpack:",omitempty"`
	// Excess says which limit the child has passed. It is its last note.
	Excess string `msgpack:",omitempty"`
}

// pipeSize is what a pipe holds, and so what is worth reading or writing at once.
const pipeSize = 64 << 10

func writeFrame(w io.Writer, body []byte) error {
	if _, err := w.Write(binary.BigEndian.AppendUint64(nil, uint64(len(body)))); err != nil {
		return err
	}
	_, err := w.Write(body)
	return err
}

func readFrame(r io.Reader, into any) error {
	var length [8]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return err
	}
	body := make([]byte, binary.BigEndian.Uint64(length[:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return wire.Unmarshal(body, into)
}

// mustEncode is for plain data, which always encodes.
func mustEncode(v any) []byte {
	body, err := wire.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("a frame cannot be encoded: %v", err))
	}
	return body
}
