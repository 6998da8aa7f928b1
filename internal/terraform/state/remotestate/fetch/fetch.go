// Package fetch is the executor that reads terraform_remote_state from remote backends.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remote"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// New makes the executor of kind remotestate.Kind.
func New(site engine.Site) engine.Executor { return reader{site: site} }

// Ciphers gives that of the data source with a name, in the configuration in a folder. It may give nil.
type Ciphers func(dir, name string) *encryption.Cipher

// Decrypting is New for configurations that have keys for remote states.
func Decrypting(ciphers Ciphers) func(engine.Site) engine.Executor {
	return func(site engine.Site) engine.Executor { return reader{site: site, ciphers: ciphers} }
}

// NewPlacer makes the executor of kind remotestate.PlaceKind.
func NewPlacer(site engine.Site) engine.Executor { return reader{site: site, placing: true} }

// Address answers a remotestate.Fetch as that executor does.
func Address(ctx context.Context, site engine.Site, payload []byte) (string, error) {
	data, err := reader{site: site, placing: true}.answer(ctx, payload)
	return string(data), err
}

// reader is its own seat, since nothing stays open between jobs.
type reader struct {
	site    engine.Site
	ciphers Ciphers
	// placing says that the answer is the state's address.
	placing bool
}

func (r reader) Open(context.Context, []byte) (engine.Seat, error) { return r, nil }
func (reader) Alive() bool                                         { return true }
func (reader) Close()                                              {}

func (r reader) Run(ctx context.Context, job engine.Job) engine.Result {
	data, err := r.answer(ctx, job.Payload)
	if err != nil {
		return engine.Result{Status: engine.Failed, Diags: diag.Errorf("Unable to read remote state", "%v", err)}
	}
	return engine.Result{Data: data}
}

func (r reader) answer(ctx context.Context, payload []byte) ([]byte, error) {
	var request remotestate.Fetch
	if err := wire.Unmarshal(payload, &request); err != nil {
		return nil, err
	}
	settings, err := request.Settings.DecodeUnmarked(cty.DynamicPseudoType)
	if err != nil {
		return nil, err
	}
	var cipher *encryption.Cipher
	if r.ciphers != nil {
		cipher = r.ciphers(r.site.Dir, request.Name)
	}
	if request.Backend == remotestate.Local {
		return r.readFile(remotestate.FileIn(settings, request.Workspace), cipher)
	}
	opened, err := backends.Open(ctx, request.Backend, settings, backends.Env{Dir: r.site.Dir, Vars: r.site.Env, StateOnly: true})
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	place, err := opened.Open(ctx, cmp.Or(request.Workspace, backend.DefaultWorkspace))
	if errors.Is(err, backend.ErrNoWorkspaces) {
		return nil, fmt.Errorf("the workspace %q is named, but %w", request.Workspace, err)
	}
	if err != nil {
		return nil, err
	}
	defer place.Close()
	if r.placing {
		return []byte(place.Address()), nil
	}
	state, err := remote.Read(ctx, place, cipher)
	if err != nil {
		return nil, explain(err, place.Address(), cipher)
	}
	return outputs(state, place.Address())
}

func (r reader) readFile(name string, cipher *encryption.Cipher) ([]byte, error) {
	home, _ := os.UserHomeDir() // only a path under ~ needs it
	data, err := userfiles.Disk{Dir: r.site.Dir, Home: home}.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return outputs(nil, name)
	}
	if err != nil {
		return nil, err
	}
	state, err := cipher.Parse(name, data)
	if err != nil {
		return nil, explain(err, name, cipher)
	}
	return outputs(state, name)
}

func explain(err error, where string, cipher *encryption.Cipher) error {
	if cipher == nil && errors.Is(err, encryption.ErrKeys) {
		return fmt.Errorf("%s is encrypted; %s", where, remotestate.KeyAdvice)
	}
	return err
}

// outputs leaves the rest of the state, and its secrets, on this machine.
func outputs(state *tfstate.State, where string) ([]byte, error) {
	if state == nil {
		return nil, fmt.Errorf("no stored state was found at %s", where)
	}
	records := map[string][]byte{}
	for _, output := range state.Outputs {
		write := output.Put()
		records[write.Key] = write.Value
	}
	return wire.Marshal(records)
}
