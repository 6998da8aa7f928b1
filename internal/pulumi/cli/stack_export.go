package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/store/holder"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

func setupPull(flags *command.Flags) command.Action {
	version := flags.Int64("version", 0, "Write version `N` of those that `state history` lists.")
	reveal := flags.Bool("show-secrets", false, "Write secrets in clear, rather than encrypted.")
	path := flags.String("file", "", "Write to `FILE`.")
	return onStack(flags, func(ctx context.Context, f *folder, _ []string) error {
		file, err := f.pull(ctx, *version, *reveal)
		if err != nil {
			return err
		}
		if *path == "" {
			return f.env.UI.JSON(file)
		}
		return writeExport(f.env.Path(*path), file)
	})
}

func (f *folder) pull(ctx context.Context, version int64, reveal bool) (file any, err error) {
	remote, err := f.findRemote(ctx)
	if err != nil {
		return nil, err
	}
	if remote == nil || version != 0 {
		err := f.withState(ctx, version, func(s *state) (err error) {
			file, err = f.export(ctx, s, reveal)
			return err
		})
		return file, err
	}
	// A checkpoint that stands alone goes as it is. That needs no key, and lets one that is not whole be mended.
	if !reveal {
		document, alone, err := holder.ReadAlone(ctx, remote, remote.Format(ctx, f.keys))
		if err != nil {
			return nil, err
		}
		if alone {
			return checkpoint.AsExport(document)
		}
	}
	s, err := f.readRemote(ctx, remote, true)
	if err != nil {
		return nil, err
	}
	return f.export(ctx, s, reveal)
}

func writeExport(path string, file any) error {
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(data, '\n'), 0o600)
}

func setupPush(flags *command.Flags) command.Action {
	path := flags.String("file", "", "Read `FILE`.")
	force := flags.Bool("force", false, "Take a file that is from another stack, or lacks some of this one's resources.")
	flags.Alias("f", "force")
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		if len(args) > 0 {
			*path = args[0]
		}
		in, err := f.readExport(ctx, *path)
		if err != nil {
			return command.Errorf("The state cannot be pushed", "%s: %v", cmp.Or(*path, "standard input"), err)
		}
		if err := f.checkOrigin(in); err != nil && !*force {
			return err
		}
		// Pulumi's import replaces whatever there is, and is how a damaged state is mended.
		overwriting := *force || f.env.AsPulumi()
		return f.withPushTarget(ctx, overwriting, func(s *state) error {
			if !overwriting {
				if err := f.checkPush(s, in); err != nil {
					return err
				}
			}
			return f.push(ctx, s, in)
		})
	})
}

// withPushTarget makes the stack if need be, which Pulumi's import does not.
func (f *folder) withPushTarget(ctx context.Context, overwriting bool, do func(*state) error) error {
	o := session.Options{Operation: "stack import", Overwriting: overwriting}
	if f.env.AsPulumi() {
		return f.withStack(ctx, o, do)
	}
	remote, exists, err := f.whereabouts(ctx)
	if err != nil {
		return err
	}
	if remote == nil {
		return f.withPlace(ctx, do)
	}
	if !exists {
		if err := f.createRemote(ctx, remote, nil); err != nil {
			return err
		}
	}
	return f.inBackend(ctx, remote, o, do)
}

// checkOrigin refuses a file from another stack.
func (f *folder) checkOrigin(in *checkpoint.Imported) error {
	for _, r := range in.Resources {
		if urn.Stack(r.URN) != f.name.Stack || urn.Project(r.URN) != f.file.Name {
			return command.Errorf("The state is from another stack",
				"It has %s, but this is the stack %s of the project %s, whose next update would delete such resources. Name the right stack with -stack, or use -force.",
				r.URN, f.name.Stack, f.file.Name)
		}
	}
	return nil
}

func (f *folder) checkPush(s *state, in *checkpoint.Imported) error {
	if !s.Exists() && s.Unclaimed {
		return command.Errorf("The stack "+f.name.String()+" may exist already", "%s\n\nIf it is another stack, use -force.", f.name.ClaimAdvice())
	}
	if err := s.load(); err != nil {
		return err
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
	return nil
}

func (f *folder) push(ctx context.Context, s *state, in *checkpoint.Imported) error {
	// The stack keeps its pending creates, since the file may be older than they are. Under
	// Pulumi's name the file decides, since editing one is how its users end them.
	next := holder.NewStack(in.Records, s.Pending)
	if f.env.AsPulumi() {
		clear(next.Pending)
	}
	own, err := f.ownRecords(ctx, s, in)
	if err != nil {
		return err
	}
	next.Apply(engine.Edit{Writes: own, Pends: in.Pending})
	edit := holder.NewStack(s.Records, s.Pending).EditTo(next)
	if _, err := s.client.Write(ctx, s.Stored, "state push", s.Revision, edit); err != nil {
		return err
	}
	if s.session != nil {
		if err := s.session.Overwrite(ctx); err != nil {
			return err
		}
	}
	if f.env.AsPulumi() {
		f.env.UI.Printf("Import complete.\n")
	} else {
		f.env.UI.Printf("The stack %s now has %s.\n", f.name, command.Count(len(in.Resources), "resource"))
	}
	if len(next.Pending) > 0 {
		f.env.UI.Warnf(command.Count(len(next.Pending), "pending create"), "`flotilla state pending` lists them. %s", command.ResolveAdvice)
	}
	return nil
}

// ownRecords gives the records that do not come from the file.
func (f *folder) ownRecords(ctx context.Context, s *state, in *checkpoint.Imported) ([]engine.Write, error) {
	if s.remote != nil {
		provider, err := f.providerWrite(ctx, "", in.Records)
		return []engine.Write{provider, {Key: record.IdentityKey, Value: s.Records[record.IdentityKey]}}, err
	}
	// A stack whose organization is not known stays so until it is claimed.
	if s.Exists() && s.Unclaimed {
		return nil, nil
	}
	old, err := record.IdentityOf(s.Records)
	identity := record.Identity{Organization: f.name.Organization, Separate: true, Tags: cmp.Or(old, &record.Identity{}).Tags}
	return []engine.Write{identity.Put()}, errors.Join(err, f.removeNote(storedNote))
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
