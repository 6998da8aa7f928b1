package task

import (
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// ReferenceKind is the executor, on the user's machine, that reads a stack's outputs from
// the backend. Its job is the stack's whole name, and its answer a Referenced.
const ReferenceKind = "pulumi-reference"

// Referenced is a stack as a stack reference sees it.
type Referenced struct {
	Exists  bool      `msgpack:"exists,omitempty"`
	Outputs value.Map `msgpack:"outputs,omitempty"`
}
