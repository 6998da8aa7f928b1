package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// setting is a value that is to be set. It may hold secrets.
type setting struct {
	path  value.Path
	value any
}

// setConfig changes a stack's file in one write, or not at all.
func (f *folder) setConfig(ctx context.Context, s *project.StackFile, settings []setting) error {
	var encrypt func(string) string
	if slices.ContainsFunc(settings, func(one setting) bool { return value.HasSecret(one.value) }) {
		// Secrets that are not under this key would be lost among the new ones.
		if _, err := f.file.Values(s, f.decrypter(ctx, s)); err != nil {
			return err
		}
		key, err := f.stackKey(ctx, s, nil)
		if err != nil {
			return err
		}
		s.SetProvider(key.Provider)
		encrypt = key.Encrypt
	}
	for _, one := range settings {
		if err := s.Set(one.path, project.Node(one.value, encrypt)); err != nil {
			return fmt.Errorf("%s: %w", one.path, err)
		}
	}
	return s.Save()
}

// typed gives a text its type. Only a value inside a list or map has one; kind may then name it.
func typed(text, kind string, path value.Path) (v any, err error) {
	switch kind {
	case "":
		v = inferred(text)
	case "string":
		v = text
	case "bool":
		v, err = strconv.ParseBool(text)
	case "int":
		v, err = strconv.ParseInt(text, 10, 64)
	case "float":
		v, err = strconv.ParseFloat(text, 64)
	default:
		return nil, fmt.Errorf("invalid type %q; must be one of string, int, bool, or float", kind)
	}
	if err != nil {
		return nil, fmt.Errorf("the value for %s is no %s", path, kind)
	}
	if len(path) == 1 {
		return text, nil
	}
	return v, nil
}

func inferred(text string) any {
	if n, err := strconv.Atoi(text); err == nil && strconv.Itoa(n) == text {
		return n
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}

func setupConfigSet(flags *command.Flags) command.Action {
	secret := flags.Bool("secret", false, "Encrypt the value under the stack's secrets provider.")
	plain := flags.Bool("plaintext", false, "Do not encrypt it, whatever it looks like.")
	kind := flags.String("type", "", "Store a value inside a list or map as a string, bool, int or float.")
	raw := flags.Bool("raw", false, "Keep the line break at the end of standard input.")
	isPath := flags.Bool("path", false, pathUsage)
	return onConfig(flags, func(ctx context.Context, f *folder, s *project.StackFile, args []string) error {
		if *secret && (*plain || *kind != "") {
			return errors.New("--secret cannot be used with --plaintext or --type")
		}
		path, err := f.file.ParseKey(args[0], *isPath)
		if err != nil {
			return err
		}
		text, err := f.configText(ctx, args[1:], *secret, *raw)
		if err != nil {
			return err
		}
		if *secret {
			return f.setConfig(ctx, s, []setting{{path, value.Secret(text)}})
		}
		if f.env.AsPulumi() && !*plain && looksSecret(args[0], text) {
			return fmt.Errorf("config value for '%s' looks like a secret; rerun with --secret to encrypt it, or --plaintext if it is none", args[0])
		}
		v, err := typed(text, *kind, path)
		if err != nil {
			return err
		}
		return f.setConfig(ctx, s, []setting{{path, v}})
	})
}

// looksSecret reports whether a key is named as a credential, and its value is one word of letters and digits.
func looksSecret(key, text string) bool {
	const shortest = 12
	name := strings.ToLower(key[strings.Index(key, ":")+1:])
	named := slices.ContainsFunc([]string{"pass", "pwd", "secret", "token"}, func(word string) bool { return strings.Contains(name, word) })
	mixed := strings.ContainsFunc(text, unicode.IsLetter) && strings.ContainsFunc(text, unicode.IsDigit)
	return named && mixed && len(text) >= shortest && !strings.ContainsAny(text, " :")
}

func (f *folder) configText(ctx context.Context, given []string, secret, raw bool) (string, error) {
	if len(given) > 0 {
		return given[0], nil
	}
	if f.env.UI.Interactive() {
		return f.env.UI.Ask(ctx, terminal.Question{Title: "Enter the value", Secret: secret})
	}
	data, err := io.ReadAll(f.env.UI.In())
	if raw {
		return string(data), err
	}
	return strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r"), err
}

func setupConfigSetAll(flags *command.Flags) command.Action {
	plain := flags.Strings("plaintext", "Set `KEY=VALUE`. May be repeated.")
	secret := flags.Strings("secret", "Set `KEY=VALUE`, encrypted. May be repeated.")
	document := flags.String("json", "", "Set the values of `TEXT`, which has the form of \"config -json\".")
	isPath := flags.Bool("path", false, pathUsage)
	return onConfig(flags, func(ctx context.Context, f *folder, s *project.StackFile, _ []string) error {
		pairs := slices.Concat(*plain, *secret)
		if *document != "" && (len(pairs) > 0 || *isPath) {
			return errors.New("the --json option cannot be used with the --plaintext, --secret or --path options")
		}
		settings, err := f.parseSettings(*document)
		if err != nil {
			return err
		}
		for i, pair := range pairs {
			one, err := f.parsePair(pair, *isPath, i >= len(*plain))
			if err != nil {
				return err
			}
			settings = append(settings, one)
		}
		return f.setConfig(ctx, s, settings)
	})
}

// parsePair reads KEY=VALUE. A key that has an equals sign stands in quotes.
func (f *folder) parsePair(pair string, isPath, secret bool) (setting, error) {
	key, text, ok := strings.Cut(pair, "=")
	if strings.HasPrefix(pair, `"`) || strings.HasPrefix(pair, "'") {
		key, text, ok = strings.Cut(pair[1:], pair[:1]+"=")
	}
	if !ok {
		return setting{}, errors.New("each value must have the form KEY=VALUE")
	}
	path, err := f.file.ParseKey(key, isPath)
	if err != nil || secret {
		return setting{path, value.Secret(text)}, err
	}
	v, err := typed(text, "", path)
	return setting{path, v}, err
}

// parseSettings reads the JSON of `pulumi config`, which may be "". Its errors quote no value.
func (f *folder) parseSettings(document string) (settings []setting, err error) {
	var entries map[string]configEntry
	if document != "" && json.Unmarshal([]byte(document), &entries) != nil {
		return nil, errors.New(`--json takes an object such as {"KEY": {"value": "TEXT", "secret": false}}`)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[key]
		path, err := f.file.ParseKey(key, false)
		if err != nil {
			return nil, err
		}
		if entry.Value == nil {
			return nil, fmt.Errorf("--json has no value for %s", key)
		}
		var v any = *entry.Value
		if entry.Secret {
			v = value.Secret(v)
		} else if entry.Object != nil {
			if v, err = project.ParseJSON(*entry.Value); err != nil {
				return nil, fmt.Errorf("--json has an objectValue for %s, but its value is not JSON", key)
			}
		}
		settings = append(settings, setting{path, v})
	}
	return settings, nil
}

func setupConfigRemove(flags *command.Flags) command.Action {
	isPath := flags.Bool("path", false, pathUsage)
	return onConfig(flags, func(_ context.Context, f *folder, s *project.StackFile, keys []string) error {
		for _, key := range keys {
			path, err := f.file.ParseKey(key, *isPath)
			if err != nil {
				return err
			}
			s.Remove(path)
		}
		return s.Save()
	})
}

func setupConfigCopy(flags *command.Flags) command.Action {
	destination := flags.String("dest", "", "Copy to the stack `NAME`.")
	flags.Alias("d", "dest")
	isPath := flags.Bool("path", false, pathUsage)
	return onStack(flags, func(ctx context.Context, f *folder, keys []string) error {
		s, err := f.openConfig(ctx, "")
		if err != nil {
			return err
		}
		settings, err := f.settingsOf(ctx, s, keys, *isPath)
		if err != nil {
			return err
		}
		if *destination == "" {
			return errors.New("--dest must name the stack to copy to")
		}
		if err := f.use(*destination); err != nil {
			return err
		}
		to, err := f.openConfig(ctx, "")
		if err != nil {
			return err
		}
		if to.Path == s.Path {
			return errors.New("current stack and destination stack are the same")
		}
		return f.setConfig(ctx, to, settings)
	})
}

// settingsOf returns the value of the one key, or all that the file itself sets if there is none.
func (f *folder) settingsOf(ctx context.Context, s *project.StackFile, keys []string, isPath bool) (settings []setting, err error) {
	if len(keys) > 0 {
		path, err := f.file.ParseKey(keys[0], isPath)
		if err != nil {
			return nil, err
		}
		v, err := f.configAt(ctx, s, path)
		return []setting{{path, v}}, err
	}
	values, err := s.Values(f.decrypter(ctx, s))
	for _, key := range value.Keys(values) {
		settings = append(settings, setting{value.Path{key}, values[key]})
	}
	return settings, err
}
