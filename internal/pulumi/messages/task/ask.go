package task

import "time"

// AskKind says what a monitor wants of the program.
type AskKind string

// These kinds relay the monitor request of that name; Body is its protobuf
// message, and that of the reply is the response.
const (
	AskRegister        AskKind = "register"
	AskRead            AskKind = "read"
	AskOutputs         AskKind = "outputs"
	AskInvoke          AskKind = "invoke"
	AskCall            AskKind = "call"
	AskPackage         AskKind = "package"
	AskTransform       AskKind = "transform"
	AskInvokeTransform AskKind = "invoke-transform"
	AskHook            AskKind = "hook"
	AskErrorHook       AskKind = "error-hook"
	AskExists          AskKind = "exists"
)

// These kinds tell of the session's own life, in this order.
const (
	// AskStarted comes before a Construct or Call is sent. Body is a Started.
	AskStarted AskKind = "started"
	// AskIdle is answered, with Activity and Quiet, when no request that belongs
	// to the session is in flight. The monitor repeats it until Activity has stood
	// still for Quiet. Thus only the monitor needs a clock, and a coordinator that
	// replays the asks cannot come to another end.
	AskIdle AskKind = "idle"
	// AskSettled has the response of the Construct or Call as its Body. It is
	// answered when the monitor may close.
	AskSettled AskKind = "settled"
)

// AskFinished says that a program with hooks has done all its work, and stays for the
// deletes. Body is what its session's result will be. It is answered when the program may exit.
const AskFinished AskKind = "finished"

// AskRested says, some time after a Construct has returned, that its plugin has
// nothing left to do. It comes only if Started.TellsRest is set.
const AskRested AskKind = "rested"

// Started is what a worker knows of the plugin behind a Construct.
type Started struct {
	// Plugin differs between releases of the plugin, and between states of its code.
	Plugin    string `msgpack:"plugin,omitempty"`
	TellsRest bool   `msgpack:"tells_rest,omitempty"`
}

// AskRequires has as its Body a protobuf GetRequiredPackagesResponse, from a
// language host that is about to run the program.
const AskRequires AskKind = "requires"

// AskFailing says, at any time, that the user's code has logged an error, and so
// may not register all that it should. Body is the message.
const AskFailing AskKind = "failing"

// AskRefused says that the user's code asked for something that is not supported. Body is the message.
const AskRefused AskKind = "refused"

// Ask is a message from a monitor.
type Ask struct {
	Kind AskKind `msgpack:"kind"`
	Body []byte  `msgpack:"body,omitempty"`
}

// Reply answers an Ask.
type Reply struct {
	Body  []byte `msgpack:"body,omitempty"`
	Error string `msgpack:"error,omitempty"`

	Activity int           `msgpack:"activity,omitempty"`
	Quiet    time.Duration `msgpack:"quiet,omitempty"`
}
