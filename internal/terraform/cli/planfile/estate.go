package planfile

import (
	"bytes"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const estateMagic = "Flotilla plan of several stacks, format "

// Estate is the file that "plan -all -out" writes.
type Estate struct {
	// Input is the encoded job.Estate, without its stacks.
	Input []byte `msgpack:"input"`
	// Dir is the folder in which it was made, with slashes.
	Dir string `msgpack:"dir"`
	// Reads is engine.Request.Reads, and Found lists the folders of all stacks, also those that the run left out.
	Reads  []string `msgpack:"reads,omitempty"`
	Found  []string `msgpack:"found"`
	Stacks []Stack  `msgpack:"stacks"`
	// Errored says that planning failed, so that the file can only be shown.
	Errored bool `msgpack:"errored,omitempty"`
}

// Stack is one of them.
type Stack struct {
	// News is the encoded job.News of its report, without the plan and the diagnostics.
	News []byte `msgpack:"news"`
	// Looks and After are those of job.Stack.
	Looks bool `msgpack:"looks,omitempty"`
	After bool `msgpack:"after,omitempty"`
	// File is what "plan -out" would write for it alone, and so is encrypted if its configuration says so.
	File []byte `msgpack:"file,omitempty"`
}

// Encode gives the file's content.
func (e *Estate) Encode() ([]byte, error) {
	body, err := wire.Marshal(e)
	return frame(estateMagic, body), err
}

// IsEstate reports whether a file's content is for DecodeEstate.
func IsEstate(data []byte) bool { return bytes.HasPrefix(data, []byte(estateMagic)) }

// DecodeEstate undoes Estate.Encode.
func DecodeEstate(data []byte) (*Estate, error) {
	body, err := unframe(bytes.TrimPrefix(data, []byte(estateMagic)))
	if err != nil {
		return nil, err
	}
	e := new(Estate)
	return e, wire.Unmarshal(body, e)
}
