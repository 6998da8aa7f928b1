// Package planfile is the file that "plan -out" writes: a line that names the
// format, the SHA-256 of the rest, and the rest in msgpack.
package planfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	magic  = "Flotilla plan, format "
	format = "1"
)

// ErrNotPlan is returned by Decode for a file of another kind.
var ErrNotPlan = errors.New("it is not a plan that Flotilla saved")

// File is a saved plan. It holds secrets, as OpenTofu's does.
type File struct {
	// Input is the encoded job.Input that made the plan, and Plan the encoded plan.Plan.
	Input []byte `msgpack:"input"`
	Plan  []byte `msgpack:"plan"`
	// Stack is a remote backend's address, or the stack on a fleet; else it is empty.
	Stack string `msgpack:"stack,omitempty"`
	// StatePath is the local state file, unless there is a remote Backend.
	StatePath string   `msgpack:"state_path,omitempty"`
	Backend   *Backend `msgpack:"backend,omitempty"`
	// EncryptsState says that the state must not be written in clear.
	EncryptsState bool `msgpack:"encrypts_state,omitempty"`
}

// Backend is a remote backend, with the settings that init recorded as JSON.
type Backend struct {
	Type     string `msgpack:"type"`
	Settings []byte `msgpack:"settings"`
}

// Encode gives the file's content.
func (f *File) Encode() ([]byte, error) {
	body, err := wire.Marshal(f)
	return frame(magic, body), err
}

func frame(magic string, body []byte) []byte {
	sum := sha256.Sum256(body)
	return slices.Concat([]byte(magic+format+"\n"), sum[:], body)
}

// Decode undoes Encode.
func Decode(data []byte) (*File, error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	switch {
	case !ok && bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return nil, errors.New(`it was saved by OpenTofu or Terraform, whose plans Flotilla cannot read; make it again with "flotilla plan -out"`)
	case !ok:
		return nil, ErrNotPlan
	}
	body, err := unframe(rest)
	if err != nil {
		return nil, err
	}
	f := new(File)
	return f, wire.Unmarshal(body, f)
}

// unframe is given what follows the magic.
func unframe(rest []byte) ([]byte, error) {
	version, rest, _ := bytes.Cut(rest, []byte("\n"))
	if len(rest) < sha256.Size {
		return nil, errors.New("it is cut off")
	}
	if string(version) != format {
		return nil, fmt.Errorf("it has format %.20q, from a newer Flotilla; this one reads format %s", version, format)
	}
	if sha256.Sum256(rest[sha256.Size:]) != [sha256.Size]byte(rest) {
		return nil, errors.New("it is damaged or cut off: its checksum does not match")
	}
	return rest[sha256.Size:], nil
}
