package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
)

const (
	installFlag   = "install-autocomplete"
	uninstallFlag = "uninstall-autocomplete"
)

// startup is a shell's start-up file, and the line in it that has the shell ask us for completions.
type startup struct{ file, line string }

// startups lists the start-up files that the user has, for a program's path and the name that is typed.
func startups(env *command.Env, program string) (found []startup) {
	home := env.Getenv("HOME")
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	// The shell reads the command once in the file, and again when it runs it.
	bash := "complete -o default -C " + quote(quote(program)) + " " + quote(env.Program)
	zsh := "autoload -U +X bashcompinit && bashcompinit && " + bash
	fish := "complete -c " + quote(env.Program) + " -a " + quote("(COMP_LINE=(commandline -cp) "+quote(program)+")")
	for _, choices := range [][]startup{
		{{filepath.Join(home, ".bashrc"), bash}, {filepath.Join(home, ".bash_profile"), bash}},
		{{filepath.Join(cmp.Or(env.Getenv("ZDOTDIR"), home), ".zshrc"), zsh}},
		{{filepath.Join(cmp.Or(env.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "fish", "config.fish"), fish}},
	} {
		exists := func(s startup) bool {
			_, err := os.Stat(s.file)
			return filepath.IsAbs(s.file) && !errors.Is(err, fs.ErrNotExist)
		}
		if i := slices.IndexFunc(choices, exists); i >= 0 {
			found = append(found, choices[i])
		}
	}
	return found
}

// asksForCompletion gives the flag that installs or removes completion, if that is all of the arguments.
func asksForCompletion(args []string) (name string, ok bool) {
	if len(args) != 1 || !strings.HasPrefix(args[0], "-") {
		return "", false
	}
	name = strings.TrimLeft(args[0], "-")
	return name, name == installFlag || name == uninstallFlag
}

func setCompletion(env *command.Env, install bool) int {
	if err := editStartups(env, install); err != nil {
		env.UI.Diagnostics(diag.Errorf("Failed to change the shell's completion", "%v.", err))
		return 1
	}
	return 0
}

func editStartups(env *command.Env, install bool) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	found := startups(env, program)
	if len(found) == 0 {
		return errors.New("there is no ~/.bashrc, ~/.bash_profile, ~/.zshrc or ~/.config/fish/config.fish. Make the one that your shell reads, and try again")
	}
	for _, s := range found {
		// The line is known by its end, so that one for a binary that has moved is found too.
		if err := s.set("# completion for "+env.Program+", from Flotilla", install); err != nil {
			return err
		}
		if install {
			env.UI.Printf("Completion is set up in %s, for new shells.\n", s.file)
		}
	}
	return nil
}

// set gives the file the line once, or not at all. It is written in place, and so keeps its links and its mode.
func (s startup) set(mark string, install bool) error {
	old, err := os.ReadFile(s.file)
	if err != nil {
		return err
	}
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(old))), func(line string) bool {
		return strings.HasSuffix(strings.TrimSpace(line), mark)
	})
	text := strings.Join(lines, "")
	if install && text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if install {
		text += fmt.Sprintf("%s %s\n", s.line, mark)
	}
	if text == string(old) {
		return nil
	}
	return os.WriteFile(s.file, []byte(text), 0o644)
}
