package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/session"
)

// historyKinds gives Pulumi's names for the commands that its history has.
var historyKinds = map[string]string{
	"up": "update", "refresh": "refresh", "destroy": "destroy", "import": "resource-import", engine.CommandResolve: "resource-import",
}

// record adds an operation to the backend's history.
func (f *folder) record(ctx context.Context, s *state, r *request, did performed, began time.Time) error {
	config, err := f.sealedConfig(r.configFile)
	if err != nil {
		return err
	}
	u := diy.Update{
		Kind: cmp.Or(historyKinds[string(r.Operation)], historyKinds[r.command]), Message: r.message, Config: config,
		StartTime: began.Unix(), EndTime: time.Now().Unix(), Result: "succeeded", ResourceChanges: did.changes,
		Environment: map[string]string{"exec.kind": r.execKind, "exec.agent": r.execAgent, "pulumi.version": "v" + task.PulumiVersion, "flotilla.version": f.env.Version},
	}
	if did.failed {
		u.Result = "failed"
	}
	// Outside a repository there is no commit to name.
	if commit, err := exec.CommandContext(ctx, "git", "-C", f.env.Dir, "log", "-1", "--format=%H%n%s").Output(); err == nil {
		head, subject, _ := strings.Cut(strings.TrimSpace(string(commit)), "\n")
		u.Environment["git.head"] = head
		u.Message = cmp.Or(u.Message, subject)
	}
	maps.DeleteFunc(u.Environment, func(_, text string) bool { return text == "" })
	return s.remote.Record(ctx, u, s.session.Document())
}

// sealedConfig gives the configuration as its file has it, with the secrets encrypted.
func (f *folder) sealedConfig(configFile string) (value.Map, error) {
	file, err := f.configFile(configFile)
	if err != nil {
		return nil, err
	}
	values, err := f.file.Values(file, func(ciphertext string) (string, error) { return ciphertext, nil })
	return value.RewriteMap(values, func(v any) any {
		if ciphertext, secret := value.Reveal(v); secret {
			return value.Map{"secure": ciphertext}
		}
		return v
	}), err
}

// history gives a diy.Page of the stack's updates, the latest first. Of a stack that Flotilla
// stores it has the runs that are still kept, without their messages, configuration or counts.
func (f *folder) history(ctx context.Context, size, page int) (updates []diy.Update, err error) {
	remote, err := f.findRemote(ctx)
	if err != nil {
		return nil, err
	}
	if remote != nil {
		return remote.History(ctx, size, page)
	}
	err = f.withStack(ctx, session.Options{}, func(s *state) error {
		all, err := s.client.(runs).Runs(ctx)
		for _, run := range slices.Backward(all) {
			if kind := historyKinds[run.Command]; kind != "" && run.Stack == s.Stored && !run.Approved.IsZero() {
				updates = append(updates, diy.Update{Kind: kind, StartTime: run.Started.Unix(), EndTime: run.Ended.Unix(), Result: resultOf(run)})
			}
		}
		return err
	})
	return diy.Page(updates, size, page), err
}

const inProgress = "in-progress"

func resultOf(run journal.Run) string {
	switch {
	case run.Ended.IsZero():
		return inProgress
	case run.Status == journal.Succeeded:
		return "succeeded"
	}
	return "failed"
}

// shownUpdate is an item of `pulumi stack history --json`.
type shownUpdate struct {
	Version         int64                  `json:"version"`
	Kind            string                 `json:"kind"`
	StartTime       string                 `json:"startTime"`
	Message         string                 `json:"message"`
	Environment     map[string]string      `json:"environment"`
	Config          map[string]configEntry `json:"config"`
	Result          string                 `json:"result"`
	EndTime         string                 `json:"endTime,omitempty"`
	ResourceChanges map[string]int         `json:"resourceChanges"`
}

func setupStackHistory(flags *command.Flags) command.Action {
	asJSON := flags.Bool("json", false, "Write JSON.")
	reveal := flags.Bool("show-secrets", false, "Show the secret values of each update's configuration.")
	size := flags.Int("page-size", 10, "List `N` updates, or all with 0.")
	page := flags.Int("page", 1, "List page `N`.")
	flags.Bool("full-dates", false, "")
	return onStack(flags, func(ctx context.Context, f *folder, _ []string) error {
		updates, err := f.history(ctx, *size, *page)
		if err != nil {
			return err
		}
		if !*asJSON {
			f.printHistory(updates)
			return nil
		}
		var decrypt project.Decrypter
		if *reveal {
			file, err := f.stackFile()
			if err != nil {
				return err
			}
			decrypt = f.decrypter(ctx, file)
		}
		shown := []shownUpdate{}
		for _, u := range updates {
			shown = append(shown, showUpdate(u, decrypt))
		}
		return f.env.UI.JSON(shown)
	})
}

// showUpdate leaves secrets out if decrypt is nil.
func showUpdate(u diy.Update, decrypt project.Decrypter) shownUpdate {
	shown := shownUpdate{
		Version: u.Version, Kind: u.Kind, StartTime: pulumiTime(time.Unix(u.StartTime, 0)), Message: u.Message, Result: u.Result,
		Environment: map[string]string{}, Config: map[string]configEntry{}, ResourceChanges: map[string]int{},
	}
	maps.Copy(shown.Environment, u.Environment)
	maps.Copy(shown.ResourceChanges, u.ResourceChanges)
	if u.Result != inProgress {
		shown.EndTime = pulumiTime(time.Unix(u.EndTime, 0))
	}
	for key, sealed := range u.Config {
		v, err := unsealConfig(sealed, decrypt)
		if err != nil {
			// These are Pulumi's words for a secret under an earlier key.
			v = value.Secret("ERROR_UNABLE_TO_DECRYPT")
		}
		entry, _ := entryOf(key, v) // It came from JSON.
		if entry.Secret && decrypt == nil {
			entry = configEntry{Secret: true}
		}
		shown.Config[project.Qualify("", key)] = entry
	}
	return shown
}

// unsealConfig is the inverse of sealedConfig for one value. With no decrypt, its secrets are hidden.
func unsealConfig(sealed any, decrypt project.Decrypter) (v any, err error) {
	if decrypt == nil {
		decrypt = hide
	}
	v = value.Rewrite(sealed, func(v any) any {
		m, _ := v.(value.Map)
		ciphertext, secret := m["secure"].(string)
		if !secret || len(m) != 1 {
			return v
		}
		text, failure := decrypt(ciphertext)
		err = errors.Join(err, failure)
		return value.Secret(text)
	})
	return v, err
}

func (f *folder) printHistory(updates []diy.Update) {
	if len(updates) == 0 {
		f.env.UI.Printf("No updates are listed.\n")
		return
	}
	var rows [][]string
	for _, u := range updates {
		var changes []string
		for _, op := range slices.Sorted(maps.Keys(u.ResourceChanges)) {
			changes = append(changes, fmt.Sprint(u.ResourceChanges[op], " ", op))
		}
		took := time.Duration(max(0, u.EndTime-u.StartTime)) * time.Second
		rows = append(rows, []string{time.Unix(u.StartTime, 0).Format(time.DateTime), u.Kind, u.Result, took.String(), strings.Join(changes, ", "), u.Message})
	}
	f.env.UI.Table([]string{"STARTED", "KIND", "RESULT", "TOOK", "RESOURCES", "MESSAGE"}, rows)
}
