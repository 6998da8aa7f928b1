package command

import "flag"

// FlagNames lists the flags that a command's help does, each with a dash.
func (c *Command) FlagNames(env *Env) []string {
	flags, _, _ := c.declare(env)
	names := []string{"-help"}
	flags.VisitAll(func(fl *flag.Flag) {
		if fl.Usage != "" {
			names = append(names, "-"+fl.Name)
		}
	})
	return names
}
