package engine

import (
	"fmt"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Recorded is Host.Record for a value that msgpack can encode. A failure to take the
// value belongs in it, so that a later owner fails in the same way.
func Recorded[T any](host Host, key string, take func() T) T {
	if !host.Run().Resumable {
		return take()
	}
	data := host.Record(key, func() []byte {
		data, err := wire.Marshal(take())
		if err != nil {
			panic(fmt.Sprintf("a value cannot be recorded: %v", err))
		}
		return data
	})
	// The first owner decodes it too, and so gets exactly what a later one would.
	var value T
	if err := wire.Unmarshal(data, &value); err != nil {
		panic(fmt.Sprintf("a recorded value cannot be read: %v", err))
	}
	return value
}
