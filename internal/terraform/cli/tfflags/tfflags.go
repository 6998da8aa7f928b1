// Package tfflags declares the flags that "init" shares with the other Terraform commands.
package tfflags

import (
	"strconv"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

// Vars declares -var and -var-file, whose order matters.
func Vars(f *command.Flags, vars *[]config.VarFlag) {
	add := func(file bool) func(string) error {
		return func(value string) error {
			*vars = append(*vars, config.VarFlag{File: file, Value: value})
			return nil
		}
	}
	f.Func("var", "Set a variable of the root module, as `NAME=VALUE`. May be repeated.", add(false))
	f.Func("var-file", "Read variables from `FILE`, after terraform.tfvars and *.auto.tfvars. May be repeated.", add(true))
}

// TestDir declares -test-directory.
func TestDir(f *command.Flags, dir *string) {
	f.StringVar(dir, "test-directory", config.DefaultTestDir, "Look for test files in `DIR`, besides this folder. The default is \"tests\".")
}

// Folding declares the flags that shorten diagnostics.
func Folding(f *command.Flags, folding *terminal.Folding) {
	f.BoolVar(&folding.Compact, "compact-warnings", false, "If there is no error, show only the summaries of warnings.")
	Off(f, &folding.AllWarnings, "consolidate-warnings", "Show every warning, not one for all that are alike.")
	f.BoolVar(&folding.Errors, "consolidate-errors", false, "Show one error for all that are alike.")
}

// Off declares a flag that is true by default, and sets off when it is given as false.
func Off(f *command.Flags, off *bool, name, usage string) { f.Var(negated{off}, name, usage) }

type negated struct{ off *bool }

func (n negated) IsBoolFlag() bool { return true }
func (n negated) String() string   { return strconv.FormatBool(n.off == nil || !*n.off) }

func (n negated) Set(text string) error {
	on, err := strconv.ParseBool(text)
	*n.off = !on
	return err
}
