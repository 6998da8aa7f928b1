package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

func stateCommands() []command.Command {
	return []command.Command{
		{Name: "state pull", Aliases: []string{"stack export"}, Summary: "Write the state in the format of `pulumi stack export`", Connects: true, Setup: setupPull},
		{Name: "state push", Aliases: []string{"stack import"}, Args: "[FILE]", MaxArgs: 1, Summary: "Make a stack, or replace its state, from a file of `pulumi stack export`",
			Help: `With no file, or "-", it is read from standard input.`, Connects: true, Setup: setupPush},
		{Name: "state rm", Aliases: []string{"state delete"}, Args: "URN...", MinArgs: 1, MaxArgs: -1, Summary: "Forget resources without deleting them", Connects: true, Setup: setupForget},
		{Name: "state unprotect", Args: "URN...", MinArgs: 1, MaxArgs: -1, Summary: "Allow resources to be deleted", Connects: true, Setup: setupUnprotect},
		{Name: "state mv", Aliases: []string{"state rename", "state move"}, Refusal: "Rename the resource in the program, and give it the `aliases` option."},
	}
}

// write makes an edit, together with the repairs that loading found, which may rest on what it removes.
func (f *folder) write(ctx context.Context, s *state, name string, writes []engine.Write) error {
	written := map[string]bool{}
	for _, w := range writes {
		written[w.Key] = true
	}
	var repairs []engine.Write
	if s.Stack != nil {
		repairs = slices.DeleteFunc(s.Repairs, func(w engine.Write) bool { return written[w.Key] })
	}
	_, err := s.client.Write(ctx, s.Stored, name, s.Revision, engine.Edit{Writes: append(writes, repairs...)})
	return err
}

func setupPull(flags *command.Flags) command.Action {
	version := flags.Int64("version", 0, "Write version `N` of the stack's history.")
	reveal := flags.Bool("show-secrets", false, "Write secrets in clear, rather than encrypted with the passphrase.")
	path := flags.String("file", "", "Write to `FILE`.")
	return onStack(flags, func(ctx context.Context, f *folder, _ []string) error {
		return f.withState(ctx, *version, func(s *state) error {
			file, err := f.export(ctx, s, *reveal)
			if err != nil {
				return err
			}
			if *path == "" {
				return f.env.UI.JSON(file)
			}
			data, err := json.MarshalIndent(file, "", "  ")
			if err != nil {
				return err
			}
			return atomicfile.Write(f.env.Path(*path), append(data, '\n'), 0o600)
		})
	})
}

func (f *folder) export(ctx context.Context, s *state, reveal bool) (any, error) {
	stackFile, err := f.stackFile()
	if err != nil {
		return nil, err
	}
	provider, err := checkpoint.StoredProvider(s.Records)
	if err != nil {
		return nil, err
	}
	stored := provider
	provider = cmp.Or(stackFile.Provider(), stored)
	seal := func(text string) (string, string, error) { return "plaintext", text, nil }
	hasSecret := func(r *record.Resource) bool { return value.HasSecret([]any{r.Inputs, r.Outputs, r.Foreign}) }
	// Pulumi imports secrets, even in clear, only together with a provider that can encrypt them.
	if (!reveal || provider == nil) && slices.ContainsFunc(s.Resources, hasSecret) {
		key, err := f.stackKey(ctx, stackFile, stored)
		switch {
		case err == nil:
			provider = key.Provider
		case !reveal:
			return nil, errors.Join(err, errors.New("-show-secrets writes the secrets in clear instead"))
		}
		if !reveal {
			seal = key.Seal
		}
	}
	return checkpoint.Export(s.Stack, s.Pending, provider, seal)
}

func setupPush(flags *command.Flags) command.Action {
	path := flags.String("file", "", "Read `FILE`.")
	force := flags.Bool("force", false, "Take a file that is from another stack, lacks some of this one's resources, or has interrupted creates.")
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		if len(args) > 0 {
			*path = args[0]
		}
		in, err := f.readExport(ctx, *path)
		if err != nil {
			return command.Errorf("The state cannot be pushed", "%s: %v", cmp.Or(*path, "standard input"), err)
		}
		return f.withPlace(ctx, func(s *state) error {
			if err := s.load(); err != nil {
				return err
			}
			if err := f.checkPush(s, in); err != nil && !*force {
				return err
			}
			return f.push(ctx, s, in)
		})
	})
}

func (f *folder) readExport(ctx context.Context, path string) (*checkpoint.Imported, error) {
	var data []byte
	var err error
	if path == "" || path == "-" {
		data, err = io.ReadAll(f.env.UI.In())
	} else {
		data, err = os.ReadFile(f.env.Path(path))
	}
	if err != nil {
		return nil, err
	}
	return checkpoint.Import(data, f.keys.Decrypter(ctx))
}

func (f *folder) checkPush(s *state, in *checkpoint.Imported) error {
	if !s.Exists() && s.Unclaimed {
		return command.Errorf("The stack "+f.name.String()+" may exist already", "%s\n\nIf it is another stack, use -force.", f.name.ClaimAdvice())
	}
	for _, r := range in.Resources {
		if urn.Stack(r.URN) != f.name.Stack || urn.Project(r.URN) != f.file.Name {
			return command.Errorf("The state is from another stack",
				"It has %s, but this is the stack %s of the project %s, whose next update would delete such resources. Name the right stack with -stack, or use -force.",
				r.URN, f.name.Stack, f.file.Name)
		}
	}
	pushed := map[string]bool{}
	for _, r := range in.Resources {
		pushed[r.ID] = true
	}
	lost := slices.DeleteFunc(slices.Clone(s.Resources), func(r *record.Resource) bool { return !r.Managed() || pushed[r.ID] })
	if len(lost) > 0 {
		return command.Errorf("The stack would forget "+command.Count(len(lost), "resource"),
			"The file lacks them, and may be out of date; one is %s. To forget them all the same, use -force.", lost[0].URN)
	}
	unknown := slices.DeleteFunc(slices.Clone(in.Creating), func(u string) bool {
		return slices.ContainsFunc(s.Pending, func(p engine.Pending) bool { return p.Address == u })
	})
	if len(unknown) > 0 {
		return command.Errorf("The state has interrupted creates",
			"These may exist, and the next update would make them again:\n  %s\nSettle them with `pulumi refresh` and export again, or use -force.", strings.Join(unknown, "\n  "))
	}
	return nil
}

func (f *folder) push(ctx context.Context, s *state, in *checkpoint.Imported) error {
	// A stack whose organization is not known stays so until it is claimed.
	if !s.Exists() || !s.Unclaimed {
		identity := (&record.Identity{Organization: f.name.Organization, Separate: true}).Put()
		in.Records[identity.Key] = identity.Value
	}
	var writes []engine.Write
	for key, data := range in.Records {
		if !bytes.Equal(data, s.Records[key]) {
			writes = append(writes, engine.Write{Key: key, Value: data})
		}
	}
	for key := range s.Records {
		if in.Records[key] == nil {
			writes = append(writes, engine.Write{Key: key})
		}
	}
	s.Repairs = nil
	if err := f.write(ctx, s, "state push", writes); err != nil {
		return err
	}
	f.env.UI.Printf("The stack %s now has %s.\n", f.name, command.Count(len(in.Resources), "resource"))
	return nil
}

// acceptYes takes Pulumi's flag for a question that we do not ask.
func acceptYes(flags *command.Flags) {
	flags.Bool("yes", false, "")
	flags.Alias("y", "yes")
}

func setupForget(flags *command.Flags) command.Action {
	dependents := flags.Bool("target-dependents", false, "Also forget what depends on them.")
	force := flags.Bool("force", false, "Forget protected resources too.")
	acceptYes(flags)
	return onState(flags, func(ctx context.Context, f *folder, s *state, patterns []string) error {
		named, err := s.matching(patterns)
		if err != nil {
			return err
		}
		going := map[string]bool{}
		for _, r := range named {
			going[r.URN] = true
		}
		var writes []engine.Write
		var forgotten []string
		for _, r := range s.Resources {
			needs := slices.IndexFunc(r.Needs(), func(u string) bool { return going[u] })
			switch {
			case !going[r.URN] && needs < 0:
				continue
			case !going[r.URN] && !*dependents:
				return command.Errorf("The resource is still needed", "%s depends on %s. To forget both, use -target-dependents.", r.URN, r.Needs()[needs])
			case r.Protect && !*force:
				return command.Errorf("The resource is protected", "To forget %s all the same, use -force.", r.URN)
			}
			going[r.URN], writes, forgotten = true, append(writes, r.Remove()), append(forgotten, r.URN)
		}
		if err := f.write(ctx, s, "state rm", writes); err != nil {
			return err
		}
		f.env.UI.Printf("Removed %s\n", strings.Join(forgotten, "\nRemoved "))
		return nil
	})
}

func setupUnprotect(flags *command.Flags) command.Action {
	acceptYes(flags)
	return onState(flags, func(ctx context.Context, f *folder, s *state, patterns []string) error {
		named, err := s.matching(patterns)
		if err != nil {
			return err
		}
		var writes []engine.Write
		for _, r := range named {
			if r.Protect {
				r.Protect = false
				writes = append(writes, r.Put())
			}
		}
		if err := f.write(ctx, s, "state unprotect", writes); err != nil {
			return err
		}
		f.env.UI.Printf("Unprotected %s.\n", command.Count(len(writes), "resource"))
		return nil
	})
}
