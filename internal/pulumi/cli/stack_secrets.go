package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/secrets"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

const changeProviderName = "stack change-secrets-provider"

var changeProviderCommand = command.Command{
	Name: changeProviderName, Args: "PROVIDER", MinArgs: 1, MaxArgs: 1, Summary: "Encrypt the stack's secrets under a new key", Connects: true, Setup: setupChangeProvider,
	Help: "PROVIDER is passphrase, or the URL of a key in awskms, gcpkms, azurekeyvault or hashivault. " +
		"A passphrase that follows another is asked for, or is the first line of standard input.",
}

func setupChangeProvider(flags *command.Flags) command.Action {
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		if err := secrets.CheckName(args[0]); err != nil {
			return err
		}
		if err := f.checkExists(ctx); err != nil {
			return err
		}
		file, err := f.stackFile()
		if err != nil {
			return err
		}
		// All that can fail without the lock comes first, and changes nothing.
		key, err := f.nextKey(ctx, file, args[0])
		if err != nil {
			return err
		}
		if err := file.Reencrypt(f.decrypter(ctx, file), key); err != nil {
			return err
		}
		err = f.withStack(ctx, session.Options{Operation: changeProviderName}, func(s *state) error { return changeKey(ctx, s, file, key) })
		if err == nil {
			f.env.UI.Printf("The configuration and the state of %s are now encrypted under a new key.\n", f.name)
		}
		return err
	})
}

func (f *folder) nextKey(ctx context.Context, file *project.StackFile, name string) (*secrets.Key, error) {
	// PULUMI_CONFIG_PASSPHRASE has the old one.
	if name == "passphrase" && secrets.IsPassphrase(file.ProviderName()) {
		f.keys.NewPassphrase = f.nextPhrase
	}
	return f.keys.New(ctx, name)
}

// longestPhrase bounds what is read from standard input.
const longestPhrase = 64 << 10

func (f *folder) nextPhrase(ctx context.Context) (string, error) {
	if f.env.UI.Interactive() {
		return f.askNewPhrase(ctx)
	}
	line, err := bufio.NewReaderSize(f.env.UI.In(), longestPhrase).ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("the new passphrase cannot be read from standard input: %w", err)
	}
	if len(line) == 0 {
		return "", errors.New("standard input gave no new passphrase; for an empty one, give an empty line")
	}
	return strings.TrimSpace(string(line)), nil
}

// changeKey writes the state and then the file. Each names its own key, so a
// command that is killed between the two loses nothing, and can be given again.
func changeKey(ctx context.Context, s *state, file *project.StackFile, key *secrets.Key) error {
	stored, err := checkpoint.StoredProvider(s.Records)
	if err != nil {
		return err
	}
	// Flotilla's own store has its own key, and knows of a provider only for exports.
	if s.remote == nil && stored == nil {
		return file.Save()
	}
	next := key.Provider.Put()
	before := engine.Write{Key: next.Key, Value: s.Records[next.Key]}
	if err := s.edit(ctx, changeProviderName, engine.Edit{Writes: []engine.Write{next}}); err != nil {
		return err
	}
	if err = file.Save(); err == nil {
		return nil
	}
	return errors.Join(err, s.edit(context.WithoutCancel(ctx), changeProviderName, engine.Edit{Writes: []engine.Write{before}}))
}
