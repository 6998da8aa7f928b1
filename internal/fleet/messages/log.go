package messages

import "time"

// LogPatience is how long the answer to a Log is waited for.
const LogPatience = 5 * time.Second

// Log carries what providers have logged from a worker to a run's owner, and on to the CLI
// that started the run. The answer is Empty. It is not sent again if lost.
type Log struct {
	Run   string `msgpack:"run"`
	Lines []byte `msgpack:"lines"`
}

// Kind names the message on the wire.
func (Log) Kind() string { return "log" }
