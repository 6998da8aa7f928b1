package releases

import (
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// releasedRequest is how a worker of release 7f173e2 reads the object that a call takes over.
type releasedRequest struct {
	Plan *struct {
		ImportID string `msgpack:"import_id"`
	} `msgpack:"plan"`
	Apply *struct {
		AdoptID string `msgpack:"adopt_id"`
	} `msgpack:"apply"`
}

// Coordinators are upgraded before workers. A worker that passed over the object to take
// would make a second one.
func TestAReleasedWorkerDoesNotTakeAnImportForACreate(t *testing.T) {
	object := engine.Locator{ID: "vm-1"}
	for name, c := range map[string]struct {
		request step.Request
		refused bool
	}{
		"plan":   {step.Request{Plan: &step.Plan{}}, false},
		"create": {step.Request{Apply: &step.Apply{Action: step.Create}}, false},
		"import": {step.Request{Plan: &step.Plan{Import: object}}, true},
		"adopt":  {step.Request{Apply: &step.Apply{Action: step.Create, Adopt: object}}, true},
	} {
		err := wire.Unmarshal(c.request.Encode(), new(releasedRequest))
		if refused := err != nil; refused != c.refused {
			t.Errorf("%s: refused is %t, want %t (%v)", name, refused, c.refused, err)
		}
	}
}
