package cli

import (
	"cmp"
	"context"

	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/keyring"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/remotestate/fetch"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// findKeys notes the encryption of the folder's configuration. No key is needed yet.
func (f *folder) findKeys() {
	f.keys = keyring.New(f.Env, f.config.Module, f.inputs)
	f.warnings = slices.Concat(f.warnings, f.keys.Warnings())
	if f.keys.DecryptsRemoteStates() {
		f.Executors = engine.Executors{remotestate.Kind: fetch.Decrypting(f.remoteCipher)}
	}
}

// openKeys is openFolder with the encryption, for a saved plan. That brings its own configuration,
// so the folder's may be broken: unreadable then says how.
func openKeys(ctx context.Context, env *command.Env, o *options) (f *folder, unreadable, err error) {
	if f, err = openFolder(env, o); err != nil {
		return nil, nil, err
	}
	root, diags := config.RootModule(env.Dir)
	if diags.HasErrors() {
		root = new(config.Module)
	}
	f.config = &config.Config{Module: root}
	f.findKeys()
	return f, diags.Err(), f.askForKeys(ctx)
}

// cipher is that of the selected workspace's state.
func (f *folder) cipher() *encryption.Cipher { return f.keys.State(f.workspace) }

func (f *folder) remoteCipher(_, name string) *encryption.Cipher {
	return f.keys.Remote(f.workspace, name)
}

// askForKeys comes before the state is first used.
func (f *folder) askForKeys(ctx context.Context) (err error) {
	if f.mayAsk(f.Env) {
		if f.inputs, err = keyring.Ask(ctx, f.Env, f.keys, f.inputs); err != nil {
			return err
		}
	}
	return f.cipher().Check()
}

// tryKeys comes before a run, so that nothing is changed whose state could not be saved.
func (f *folder) tryKeys() error {
	if f.Fleet() && !f.declared.Remote() && f.cipher().Encrypts() {
		f.UI.Warnf("The fleet keeps this state under its own key",
			"The stack has no backend, so the state block's method encrypts nothing, and whoever may read the stack on the fleet needs no key. "+
				"To have it under your key, keep the state in a backend.")
	}
	if err := f.keys.Plan(f.workspace).Check(); err != nil {
		return err
	}
	return f.cipher().Prepare()
}

// historyName is stackName for a command that asks only the engine. Keys that do not
// fit lead to an empty store, which must not pass for the stack's.
func (f *folder) historyName(ctx context.Context) (string, error) {
	name, err := f.stackName(ctx)
	if err != nil || f.Fleet() {
		return name, err
	}
	l, err := f.stored()
	switch {
	case err != nil || !l.Store.IsFurther():
	case f.declared.Remote():
		_, err = f.readRemote(ctx)
	default:
		_, err = l.Read()
	}
	return name, err
}

// openPlan opens the folder for a plan file, and decrypts that.
func openPlan(ctx context.Context, env *command.Env, o *options, name string, data []byte) (*folder, savedPlan, error) {
	f, unreadable, err := openKeys(ctx, env, o)
	if err != nil {
		return nil, savedPlan{}, err
	}
	if data, _, err = f.keys.Plan(f.workspace).Decrypt(name, data); err != nil {
		return nil, savedPlan{}, cmp.Or(unreadable, err)
	}
	saved, err := loadPlan(env, name, data)
	if err == nil && saved.EncryptsState && !f.cipher().Encrypts() {
		err = append(diag.FromError(unreadable), diag.Errorf("The state would be stored in clear",
			"%s was made for an encrypted state, and nothing here says how to encrypt it. Give the same %s and encryption block as to the plan.",
			name, config.EncryptionVariable)...).Err()
	}
	return f, saved, err
}

// decryptToShow gives what a state or plan file holds.
func decryptToShow(ctx context.Context, env *command.Env, o *options, name string, data []byte) ([]byte, error) {
	if !encryption.IsEncrypted(data) {
		return data, nil
	}
	f, unreadable, err := openKeys(ctx, env, o)
	if err != nil {
		return nil, err
	}
	cipher := f.keys.Plan(f.workspace)
	if encryption.IsState(data) {
		cipher = f.cipher()
	}
	plain, _, err := cipher.Decrypt(name, data)
	if err != nil && unreadable != nil {
		return nil, unreadable
	}
	return plain, err
}

// parseGiven reads a state that the user has named. As under OpenTofu, that may be in clear whatever the encryption.
func (f *folder) parseGiven(ctx context.Context, name string, data []byte) (*tfstate.State, error) {
	if !encryption.IsEncrypted(data) {
		return tfstate.Parse(name, data)
	}
	if err := f.askForKeys(ctx); err != nil {
		return nil, err
	}
	return f.cipher().Parse(name, data)
}

// protectStore has the key of the embedded fleet's store follow the state, once that is under the cipher's first method.
func (s *stack) protectStore() error {
	if s.cipher() == nil || s.Fleet() || s.home.Outdated() {
		return nil
	}
	return s.place.ProtectStore()
}

// shareKeys lets each member decrypt the remote states that it reads.
func (e *estate) shareKeys() {
	folders := map[string]*folder{}
	for _, m := range e.members {
		folders[m.env.Dir] = m.folder
	}
	e.Executors = engine.Executors{remotestate.Kind: fetch.Decrypting(func(dir, name string) *encryption.Cipher {
		return folders[dir].remoteCipher(dir, name)
	})}
}

var errEncryptedInEstate = command.Errorf("An encrypted state cannot be part of -all without a fleet",
	"The run's one store would keep a copy of it under another key than its own. Run this stack alone, or use a fleet.")
