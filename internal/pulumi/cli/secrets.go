package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy/dial"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/secrets"
)

// givenPhrase returns the passphrase that the environment gives. If there is none, it can be asked for.
func (f *folder) givenPhrase() (phrase string, given bool, err error) {
	const variable = "PULUMI_CONFIG_PASSPHRASE"
	if slices.ContainsFunc(f.env.Environ, func(entry string) bool { return strings.HasPrefix(entry, variable+"=") }) {
		return f.env.Getenv(variable), true, nil
	}
	if path := f.env.Getenv(variable + "_FILE"); path != "" {
		data, err := os.ReadFile(f.env.Path(path))
		return strings.TrimSpace(string(data)), true, err
	}
	if !f.env.UI.Interactive() {
		return "", false, errors.New("the stack's secrets need its passphrase; set " + variable + " or " + variable + "_FILE")
	}
	return "", false, nil
}

func (f *folder) phrase(ctx context.Context) (string, error) {
	if phrase, given, err := f.givenPhrase(); given || err != nil {
		return phrase, err
	}
	return f.env.UI.Ask(ctx, terminal.Question{Title: "Enter the passphrase for the secrets of the stack " + f.name.String(), Secret: true})
}

func (f *folder) newPhrase(ctx context.Context) (string, error) {
	if phrase, given, err := f.givenPhrase(); given || err != nil {
		return phrase, err
	}
	return f.askNewPhrase(ctx)
}

// askNewPhrase asks twice, since a typo that nobody sees would lose every secret.
func (f *folder) askNewPhrase(ctx context.Context) (string, error) {
	first, err := f.env.UI.Ask(ctx, terminal.Question{Title: "Enter a new passphrase for the secrets of the stack " + f.name.String(), Secret: true})
	if err != nil {
		return "", err
	}
	second, err := f.env.UI.Ask(ctx, terminal.Question{Title: "Enter it again", Secret: true})
	if err == nil && first != second {
		return "", errors.New("the passphrases do not match")
	}
	return first, err
}

func (f *folder) dialKey(ctx context.Context, url string) (secrets.Wrapper, error) {
	return dial.Key(ctx, url, dial.Env{Getenv: f.env.Getenv})
}

// stackKey returns the key under which the stack's secrets are to be written: that of its
// file, or else of the provider that its state has, which may be nil. Failing both it makes
// one. It saves nothing; a caller that wants the key kept calls s.SetProvider and s.Save.
func (f *folder) stackKey(ctx context.Context, s *project.StackFile, stored *checkpoint.SecretsProvider) (*secrets.Key, error) {
	if provider := s.Provider(); provider != nil {
		return f.keys.Open(ctx, provider)
	}
	url, _ := stored.Wrapped()
	named := s.ProviderName()
	if stored.Salt() != "" && secrets.IsPassphrase(named) || url != "" && (named == "" || named == url) {
		return f.keys.Open(ctx, stored)
	}
	return f.keys.New(ctx, named)
}

// chooseProvider gives the stack's file a key under the named provider, as `stack init` does.
// A key that the file already has under that provider stays, as do its secrets.
func (f *folder) chooseProvider(ctx context.Context, name string) (*secrets.Key, error) {
	s, err := f.stackFile()
	if err != nil {
		return nil, err
	}
	if name == "" || name == "default" {
		name = s.ProviderName()
	}
	if provider := s.Provider(); provider != nil {
		if url, _ := provider.Wrapped(); url == name || url == "" && secrets.IsPassphrase(name) {
			return f.keys.Open(ctx, provider)
		}
	}
	key, err := f.keys.New(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := s.Reencrypt(f.decrypter(ctx, s), key); err != nil {
		return nil, err
	}
	return key, s.Save()
}

// decrypter opens the secrets of a stack's file, under the provider that it has now.
func (f *folder) decrypter(ctx context.Context, s *project.StackFile) project.Decrypter {
	provider := s.Provider()
	return func(ciphertext string) (string, error) {
		if provider == nil {
			return "", errors.New("the file has no encryptionsalt and no encryptedkey, so its secrets may be from Pulumi Cloud; " +
				"there, `pulumi stack change-secrets-provider passphrase` converts them")
		}
		return f.keys.Decrypter(ctx)(provider, ciphertext)
	}
}
