package rpc

import (
	"errors"
	"io/fs"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// ErrUnreachable is wrapped by the error for a request that may succeed if it is
// made again, perhaps of another coordinator.
var ErrUnreachable = errors.New("no coordinator can be reached")

// codes are the errors that errors.Is still recognises at the other end.
var codes = map[string]error{
	"unreachable": ErrUnreachable,
	"busy":        engine.ErrBusy,
	"moved":       engine.ErrMoved,
	"unsettled":   engine.ErrUnsettled,
	"refused":     engine.ErrRefused,
	"in-review":   messages.ErrInReview,
	"not-exist":   fs.ErrNotExist,
}

type remoteError struct {
	Code  string    `msgpack:"code,omitempty"`
	Diags diag.List `msgpack:"diags"`
}

func encodeError(err error) remoteError {
	e := remoteError{Diags: diag.FromError(err)}
	for code, known := range codes {
		if errors.Is(err, known) {
			e.Code = code
		}
	}
	return e
}

func decodeError(body []byte) error {
	var e remoteError
	if err := wire.Unmarshal(body, &e); err != nil {
		return err
	}
	if !e.Diags.HasErrors() {
		return errors.New("the request failed without a message")
	}
	return e
}

func (e remoteError) Error() string { return e.Diags.Err().Error() }

func (e remoteError) Unwrap() error { return e.Diags.Err() }

func (e remoteError) Is(target error) bool { return codes[e.Code] == target }
