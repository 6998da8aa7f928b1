package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
)

func setupConfigRefresh(flags *command.Flags) command.Action {
	force := flags.Bool("force", false, "Keep no copy of the file as it was.")
	flags.Alias("f", "force")
	return onConfig(flags, func(ctx context.Context, f *folder, s *project.StackFile, _ []string) error {
		if err := f.restoreConfig(ctx, s); err != nil {
			return err
		}
		if s.Exists && !*force {
			backup, err := backUp(s.Path)
			if err != nil {
				return err
			}
			f.env.UI.Printf("The file as it was is in %s.\n", backup)
		}
		if err := s.Save(); err != nil {
			return err
		}
		f.env.UI.Printf("The configuration of %s is now that of its last update.\n", f.name)
		return nil
	})
}

// restoreConfig gives a file the configuration of the last update, and the state's secrets provider. It saves nothing.
func (f *folder) restoreConfig(ctx context.Context, s *project.StackFile) error {
	remote, err := f.findRemote(ctx)
	if err != nil {
		return err
	}
	if remote == nil {
		return command.Errorf("The stack has no backend", "Only a backend's history has the configuration of each update.")
	}
	updates, err := remote.History(ctx, 1, 1)
	if err != nil {
		return err
	}
	if len(updates) == 0 {
		return command.Errorf("no previous deployment", "The stack %s has never been updated.", f.name)
	}
	stored, err := f.readRemote(ctx, remote, false)
	if err != nil {
		return err
	}
	provider, err := checkpoint.StoredProvider(stored.Records)
	if err != nil {
		return err
	}
	if provider != nil {
		s.SetProvider(provider)
	}
	s.ClearConfig()
	config := updates[0].Config
	for _, key := range value.Keys(config) {
		// The key may have been changed since that update, and the file would then be of no use.
		if _, err := unsealConfig(config[key], f.decrypter(ctx, s)); err != nil {
			return fmt.Errorf("the last update's value of %s cannot be opened with the stack's present key: %w", key, err)
		}
		if err := s.Set(value.Path{key}, project.Node(config[key], nil)); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

// backUp copies a file to the first free name that adding ".bak" gives.
func backUp(path string) (backup string, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for backup = path + ".bak"; ; backup += ".bak" {
		_, err := os.Lstat(backup)
		if errors.Is(err, fs.ErrNotExist) {
			return backup, atomicfile.Write(backup, data, 0o644)
		}
		if err != nil {
			return "", err
		}
	}
}
