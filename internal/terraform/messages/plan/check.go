package plan

// Check is the status of the conditions of one block.
type Check struct {
	Kind CheckKind `msgpack:"kind"`
	// Address has no keys: "module.a.var.x", "check.up", "output.o", "aws_vpc.v".
	Address string `msgpack:"address"`
	Status  Status `msgpack:"status"`
	// Objects is nil while the block's instances are not known.
	Objects []CheckedObject `msgpack:"objects"`
}

// CheckedObject is the status of one instance of a block.
type CheckedObject struct {
	Address  string   `msgpack:"address"`
	Status   Status   `msgpack:"status"`
	Failures []string `msgpack:"failures,omitempty"`
}

// CheckKind is a kind of block that has conditions, spelled as in a state file.
type CheckKind string

// The kinds of block with conditions.
const (
	CheckResource CheckKind = "resource"
	CheckOutput   CheckKind = "output"
	CheckBlock    CheckKind = "check"
	CheckVariable CheckKind = "var"
)

// Status is the result of conditions, spelled as in a state file.
type Status string

// The statuses. Error is that of a condition which could not be evaluated.
const (
	Pass    Status = "pass"
	Unknown Status = "unknown"
	Fail    Status = "fail"
	Error   Status = "error"
)
