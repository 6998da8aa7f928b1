package cli

import (
	"errors"
	"strings"
	"unicode"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
)

// argsFromEnvironment gives what TF_CLI_ARGS and its variant for one command put
// before the user's own arguments.
func argsFromEnvironment(env *command.Env, name string) ([]string, error) {
	var args []string
	for _, variable := range []string{"TF_CLI_ARGS_" + strings.NewReplacer(" ", "_", "-", "_").Replace(name), "TF_CLI_ARGS"} {
		words, err := splitWords(env.Getenv(variable))
		if err != nil {
			return nil, command.Errorf("Invalid "+variable, "It cannot be split into arguments: %v.", err)
		}
		args = append(args, words...)
	}
	return args, nil
}

// splitWords splits as a shell does, with quotes and backslashes but no expansion.
func splitWords(text string) (words []string, err error) {
	var word strings.Builder
	var quote rune
	inWord, escaped := false, false
	for _, r := range text + " " {
		switch {
		case escaped:
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			inWord, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			inWord, quote = true, r
		case quote != 0 || !unicode.IsSpace(r):
			inWord = true
			word.WriteRune(r)
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if inWord {
		return nil, errors.New("a quote is not closed, or it ends in a backslash")
	}
	return words, nil
}
