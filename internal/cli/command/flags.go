package command

import (
	"flag"
	"fmt"
	"io"
	"strings"
)

// Flags is a command's flags. They take one dash or two, and may stand before
// or after its arguments, up to "--". Back quotes in a usage text name the
// flag's value. A flag with no usage text works but is not listed.
type Flags struct {
	*flag.FlagSet
	refused map[string]string
	aliases map[string]string
	fleet   map[string]bool
	given   map[string]bool
	// joinsShort takes -yf for -y -f, and -sdev for -s dev, as Pulumi does.
	joinsShort bool
}

func newFlags() *Flags {
	return &Flags{
		FlagSet: newFlagSet(),
		refused: map[string]string{},
		aliases: map[string]string{},
		fleet:   map[string]bool{},
		given:   map[string]bool{},
	}
}

func newFlagSet() *flag.FlagSet {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return set
}

// Strings declares a flag that may be repeated.
func (f *Flags) Strings(name, usage string) *[]string {
	values := new([]string)
	f.Func(name, usage, func(value string) error {
		*values = append(*values, value)
		return nil
	})
	return values
}

// Alias gives a flag a second name.
func (f *Flags) Alias(alias, name string) { f.aliases[alias] = name }

// Refuse makes a flag of the tool that we stand in for an error that says why.
func (f *Flags) Refuse(name, why string) { f.refused[name] = why }

// Known reports whether a name is taken, by a flag, an alias or a refusal.
func (f *Flags) Known(name string) bool {
	return f.Lookup(name) != nil || f.aliases[name] != "" || f.refused[name] != ""
}

// Given reports whether the user wrote a flag.
func (f *Flags) Given(name string) bool { return f.given[name] }

func (f *Flags) addFleet(env *Env) {
	set := newFlagSet()
	env.Connector.AddFlags(set, env.Getenv)
	set.VisitAll(func(fl *flag.Flag) {
		f.Var(fl.Value, fl.Name, fl.Usage)
		f.fleet[fl.Name] = true
	})
}

// parse sets the flags and returns the other arguments. Its errors quote no
// value, which may be a secret.
func (f *Flags) parse(args []string) (rest []string, err error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			return append(rest, args...), nil
		}
		if len(arg) < 2 || arg[0] != '-' {
			rest = append(rest, arg)
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
		fl, err := f.find(name)
		if apart := f.splitShort(arg); err != nil && apart != nil {
			args = append(apart, args...)
			continue
		}
		switch {
		case err != nil:
			return nil, err
		case hasValue:
		case isSwitch(fl):
			value = "true"
		case len(args) == 0:
			return nil, fmt.Errorf("the flag -%s needs a value", name)
		default:
			value, args = args[0], args[1:]
		}
		if err := f.Set(fl.Name, value); err != nil {
			return nil, fmt.Errorf("invalid value for the flag -%s: %w", name, explain(fl, err))
		}
		f.given[fl.Name] = true
	}
	return rest, nil
}

// splitShort takes the first of several short flags that share a dash apart from the rest,
// or from its value. It returns nil if arg is not of that kind.
func (f *Flags) splitShort(arg string) []string {
	if !f.joinsShort || len(arg) < 3 || arg[1] == '-' || arg[2] == '=' {
		return nil
	}
	fl, err := f.find(arg[1:2])
	switch {
	case err != nil:
		return nil
	case isSwitch(fl):
		return []string{arg[:2], "-" + arg[2:]}
	}
	return []string{arg[:2], arg[2:]}
}

func (f *Flags) find(name string) (*flag.Flag, error) {
	if long, ok := f.aliases[name]; ok {
		name = long
	}
	if why, ok := f.refused[name]; ok {
		return nil, fmt.Errorf("the flag -%s is not supported by Flotilla. %s", name, why)
	}
	if fl := f.Lookup(name); fl != nil {
		return fl, nil
	}
	if name == "h" || name == "help" {
		return nil, flag.ErrHelp
	}
	var names []string
	f.VisitAll(func(fl *flag.Flag) { names = append(names, fl.Name) })
	if near := Nearest(name, names); near != "" {
		return nil, fmt.Errorf("flag provided but not defined: -%s (did you mean -%s?)", name, near)
	}
	return nil, fmt.Errorf("flag provided but not defined: -%s", name)
}

func isSwitch(fl *flag.Flag) bool {
	b, ok := fl.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

// explain says what a flag takes, where the standard library says only "parse error".
func explain(fl *flag.Flag, err error) error {
	kind, _ := flag.UnquoteUsage(&flag.Flag{Value: fl.Value})
	wanted, ok := map[string]string{
		"":         "true or false",
		"int":      "a whole number",
		"duration": "a duration such as 30s or 5m",
	}[kind]
	if !ok {
		return err
	}
	return fmt.Errorf("it takes %s", wanted)
}
