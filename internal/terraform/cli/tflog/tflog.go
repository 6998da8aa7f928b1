// Package tflog reads TF_LOG and its kin, and writes the log that they ask for.
package tflog

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
)

// jsonLevel is the level "trace", in another format.
const jsonLevel = "json"

// Open sets log. The caller calls done when the command has ended.
func Open(env *command.Env) (log engine.UserLog, done func(), err error) {
	core, coreJSON := levelIn(env, "TF_LOG", "TF_LOG_CORE")
	providers, providersJSON := levelIn(env, "TF_LOG_PROVIDER", "TF_LOG")
	done = func() {}
	if core == hclog.Off && providers == hclog.Off {
		return log, done, nil
	}
	out := cleaning{env.UI.ErrOut().Write}
	if path := env.Getenv("TF_LOG_PATH"); path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(env.StartDir, path)
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return log, done, command.Errorf("Failed to open the log", "TF_LOG_PATH names a file that cannot be written: %v", err)
		}
		out.write = file.Write
		done = func() { _ = file.Close() } // each line has been written by now
		log.File = path
	}
	asJSON := coreJSON || providersJSON
	if core != hclog.Off {
		log.Own = slog.New(handler{hclog.New(&hclog.LoggerOptions{Level: core, JSONFormat: asJSON, Output: out})})
		log.Own.Info("Flotilla version: "+env.Version, "go", runtime.Version(), "platform", runtime.GOOS+"_"+runtime.GOARCH)
	}
	if providers != hclog.Off {
		log.Providers = &engine.ProviderLog{
			LogWish: engine.LogWish{Level: providers.String(), JSON: asJSON, Variables: plugin.LevelVariables(env.Environ)},
			Write:   func(lines []byte) { _, _ = out.Write(lines) }, // a log that is full must not fail a run
		}
	}
	return log, done, nil
}

// levelIn reads the first of two variables that is set. As under OpenTofu, any other word than a level means all.
func levelIn(env *command.Env, first, second string) (level hclog.Level, asJSON bool) {
	word := strings.ToLower(strings.TrimSpace(cmp.Or(env.Getenv(first), env.Getenv(second), "off")))
	return cmp.Or(hclog.LevelFromString(word), hclog.Trace), word == jsonLevel
}

// cleaning keeps providers' terminal escapes from whoever reads the log.
type cleaning struct{ write func([]byte) (int, error) }

func (c cleaning) Write(lines []byte) (int, error) {
	_, err := c.write([]byte(terminal.Clean(string(lines))))
	return len(lines), err
}

// handler gives Flotilla's own lines the form of the providers'.
type handler struct{ logger hclog.Logger }

func levelOf(level slog.Level) hclog.Level {
	// Each of slog's levels is four from the next.
	return hclog.Info + hclog.Level(level/4)
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return levelOf(level) >= h.logger.GetLevel()
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	h.logger.Log(levelOf(record.Level), record.Message, pairs(slices.Collect(record.Attrs))...)
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.logger.With(pairs(attrs)...)}
}
func (h handler) WithGroup(name string) slog.Handler { return handler{h.logger.Named(name)} }

func pairs(attrs []slog.Attr) (all []any) {
	for _, attr := range attrs {
		all = append(all, attr.Key, attr.Value.Resolve().Any())
	}
	return all
}
