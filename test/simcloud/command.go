package simcloud

import (
	"fmt"
	"slices"
	"strings"
)

// Command runs one line of a test script, and returns what it prints:
//
//	put TYPE NAME [VALUE]      makes an object
//	drift ID ATTRIBUTE VALUE   sets a string attribute
//	remove ID
//	fail MODE OP NAME          injects a Fault until heal
//	heal
//	objects                    prints the ids
//	changes                    prints the operation and name of each change so far
func (c *Cloud) Command(args []string) (string, error) {
	var out strings.Builder
	is := func(name string, counts ...int) bool {
		return slices.Contains(counts, len(args)-1) && args[0] == name
	}
	ok := true
	switch {
	case is("put", 2, 3):
		o := Object{Type: args[1], Name: args[2]}
		if len(args) == 4 {
			o.Attrs = map[string]any{"value": args[3]}
		}
		c.Put(o)
	case is("drift", 3):
		ok = c.Drift(args[1], args[2], args[3])
	case is("remove", 1):
		ok = c.Remove(args[1])
	case is("fail", 3) && slices.Contains([]Mode{Refuse, FailAfter, Partial, CrashBefore, CrashAfter, Mangle}, Mode(args[1])):
		c.Inject(Fault{Mode: Mode(args[1]), Match: Match{Op: Op(args[2]), Name: args[3]}})
	case is("heal", 0):
		c.Heal()
	case is("objects", 0):
		for _, o := range c.Objects() {
			fmt.Fprintln(&out, o.ID)
		}
	case is("changes", 0):
		for _, call := range c.Ledger().Matching(Match{}) {
			fmt.Fprintln(&out, call.Op, call.Name)
		}
	default:
		return "", fmt.Errorf("the cloud has no command %q", args)
	}
	if !ok {
		return "", fmt.Errorf("the cloud has no object %s", args[1])
	}
	return out.String(), nil
}
