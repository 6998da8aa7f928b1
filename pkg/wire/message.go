package wire

import (
	"errors"
	"fmt"
	"slices"
)

// Version is the newest version of the wire format that this release reads, and
// the one it writes. Adding a field does not change it.
const Version = 1

// MaxBody is the size of the largest message.
const MaxBody = 1 << 30

// frameOverhead is the room that a frame keeps for all but the body.
const frameOverhead = 2048

// ErrNewer is wrapped by the error for a frame of a later Version.
var ErrNewer = errors.New("message from a newer Flotilla")

// Message is one message between two peers.
type Message struct {
	// Kind names the type of Body.
	Kind string `msgpack:"kind"`
	// ID tells a sender's messages apart. It is not 0.
	ID uint64 `msgpack:"id"`
	// ReplyTo is the ID of the request that this message answers, if any.
	ReplyTo uint64 `msgpack:"reply_to,omitempty"`
	// From is the sender's Peer.ID. Only a coordinator's word for it counts; the
	// subject names any other sender.
	From string `msgpack:"from,omitempty"`
	// Trace is a W3C traceparent, or empty.
	Trace string `msgpack:"trace,omitempty"`
	Body  []byte `msgpack:"body"`
}

type frame struct {
	Version int `msgpack:"version"`
	Message `msgpack:",inline"`
	// Offset is where this frame's body belongs in the whole, of size Size.
	Offset int `msgpack:"offset,omitempty"`
	Size   int `msgpack:"size"`
}

// Frames encodes m as one or more frames of at most limit bytes, which must be
// sent in order.
func Frames(m Message, limit int) ([][]byte, error) {
	if len(m.Body) > MaxBody {
		return nil, fmt.Errorf("a %s message of %d bytes is over the limit of %d", m.Kind, len(m.Body), MaxBody)
	}
	room := limit - frameOverhead
	if room <= 0 {
		return nil, fmt.Errorf("a frame needs more than %d bytes", frameOverhead)
	}
	var frames [][]byte
	for offset := 0; offset == 0 || offset < len(m.Body); offset += room {
		f := frame{Version: Version, Message: m, Offset: offset, Size: len(m.Body)}
		f.Body = m.Body[offset:min(offset+room, len(m.Body))]
		data, err := Marshal(&f)
		if err != nil {
			return nil, err
		}
		frames = append(frames, data)
	}
	return frames, nil
}

// Assembler puts one sender's frames together again. The sender must finish a
// message of several frames before it starts another such; messages of one frame
// may come in between. Memory grows only with the bytes that have arrived. The
// zero value is ready to use.
type Assembler struct {
	id    uint64
	parts [][]byte
	have  int
}

// Add takes a frame, and returns the message that it completes, or nil. A
// message that has lost a frame is dropped, as a lost message would be.
func (a *Assembler) Add(data []byte) (*Message, error) {
	f, err := decodeFrame(data)
	if err != nil {
		return nil, err
	}
	if len(f.Body) == f.Size {
		return &f.Message, nil
	}
	if f.Offset == 0 {
		*a = Assembler{id: f.ID}
	}
	if f.ID != a.id || f.Offset != a.have {
		return nil, nil
	}
	a.parts, a.have = append(a.parts, f.Body), a.have+len(f.Body)
	if a.have < f.Size {
		return nil, nil
	}
	f.Body = slices.Concat(a.parts...)
	*a = Assembler{}
	return &f.Message, nil
}

// From returns the Message.From of a frame, which picks its Assembler where the
// subject does not name the sender. It is empty if the frame cannot be read.
func From(frame []byte) string {
	var head struct {
		From string `msgpack:"from"`
	}
	_ = Unmarshal(frame, &head) // Assembler.Add gives the reason
	return head.From
}

// Idle reports whether no message is partly received.
func (a *Assembler) Idle() bool { return a.have == 0 }

func decodeFrame(data []byte) (*frame, error) {
	var f frame
	err := Unmarshal(data, &f)
	if err != nil {
		// A later version may have changed any field but this one.
		var head struct {
			Version int `msgpack:"version"`
		}
		if Unmarshal(data, &head) == nil {
			f.Version = head.Version
		}
	}
	switch {
	case f.Version > Version:
		return nil, fmt.Errorf("%w: it has wire version %d, and this release reads up to %d", ErrNewer, f.Version, Version)
	case err != nil:
		return nil, err
	case f.Version < 1:
		return nil, errors.New("malformed message: it has no version")
	case f.Size < 0 || f.Size > MaxBody || f.Offset < 0 || f.Offset > f.Size-len(f.Body):
		return nil, fmt.Errorf("malformed message: %d bytes at offset %d of a claimed %d", len(f.Body), f.Offset, f.Size)
	}
	return &f, nil
}
