package messages

import "github.com/flotilla-iac/flotilla/internal/engine"

// Keep asks the CLI that started a run to pass a group to its engine.Mirror. It may be
// repeated. Each owner numbers its groups from 1.
type Keep struct {
	Epoch  uint32       `msgpack:"epoch"`
	Number uint64       `msgpack:"number"`
	Group  engine.Group `msgpack:"group"`
}

// Kind names the message on the wire.
func (Keep) Kind() string { return "keep" }

// QueryWriters asks for a stack's []engine.Writer.
const QueryWriters = "writers"
