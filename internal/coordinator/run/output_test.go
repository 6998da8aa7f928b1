package run

import (
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

func TestFleetingMessageIsNotKept(t *testing.T) {
	o := newOutput(new(Run))
	if o.admit(messages.Event{Once: engine.Fleeting + "a", Message: []byte("secret")}) || o.cut {
		t.Error("a fleeting message was kept, or taken for too much output")
	}
	if !o.admit(messages.Event{Once: "plan", Message: []byte("plan")}) {
		t.Error("a plan was not kept")
	}
}
