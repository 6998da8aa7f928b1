package encryption

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Marshal is State.Marshal with encryption.
func (c *Cipher) Marshal(state *tfstate.State) ([]byte, error) {
	text, err := state.Marshal()
	if err != nil {
		return nil, err
	}
	return c.encryptState(state.Meta, text)
}

func (c *Cipher) encryptState(meta tfstate.Meta, text []byte) ([]byte, error) {
	return c.encrypt(envelope{Serial: &meta.Serial, Lineage: meta.Lineage}, text)
}

// Parse is tfstate.Parse with decryption.
func (c *Cipher) Parse(name string, data []byte) (*tfstate.State, error) {
	state, _, err := c.parse(name, data)
	return state, err
}

// parse also gives the state's text.
func (c *Cipher) parse(name string, data []byte) (state *tfstate.State, text []byte, err error) {
	e := envelopeOf(data)
	if e == nil {
		// A file that is damaged is to be called that, rather than unencrypted.
		if state, err = tfstate.Parse(name, data); err == nil {
			err = c.AllowPlain(name)
		}
		if errors.Is(err, tfstate.ErrEncrypted) {
			problem := cmp.Or(json.Unmarshal(textfile.Source(data), new(envelope)), errors.New("it has no encryption_version"))
			err = fmt.Errorf("%w, and damaged: %w", err, problem)
		}
		return state, data, err
	}
	if text, _, err = c.decrypt(name, e); err != nil {
		return nil, nil, err
	}
	if state, err = tfstate.Parse(name, text); err != nil {
		return nil, nil, err
	}
	if e.Serial != nil && *e.Serial != state.Meta.Serial || e.Lineage != "" && e.Lineage != state.Meta.Lineage {
		return nil, nil, fmt.Errorf("cannot read the state in %s: its serial or lineage is not the one that is encrypted in it", name)
	}
	return state, text, nil
}

// Inspect reports whether a stored state is under another method than Marshal would use. Its error wraps
// ErrKeys. A state that is absent or damaged gives neither.
func (c *Cipher) Inspect(name string, data []byte) (outdated bool, err error) {
	if e := envelopeOf(data); e != nil {
		_, outdated, err = c.decrypt(name, e)
		return outdated, err
	}
	if !c.Encrypts() {
		return false, nil
	}
	if _, damaged := tfstate.Parse(name, data); damaged != nil {
		return false, nil
	}
	return true, c.AllowPlain(name)
}

// Renew gives a stored state as Marshal would store it, for a copy that is about to be left somewhere.
func (c *Cipher) Renew(name string, data []byte) ([]byte, error) {
	if outdated, err := c.Inspect(name, data); err != nil || !outdated {
		return data, err
	}
	state, text, err := c.parse(name, data)
	if err != nil {
		return nil, err
	}
	return c.encryptState(state.Meta, text)
}
