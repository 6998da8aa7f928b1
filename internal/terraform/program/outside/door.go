// Package outside is the door through which expressions reach beyond the
// configuration: to files, the clock, chance and providers' functions. During an apply
// that another coordinator may take over, all that comes through it is recorded.
//
// It keeps these invariants:
//   - A key says where a value is taken, and never when. It is the same under every
//     owner, in whatever order the run's calls end.
//   - Within one module instance, one expression or block gets one answer from a file
//     or a provider's function for the same arguments. Its instances may share an
//     evaluation, and which of them does it is a matter of chance.
//   - Each call of uuid, timestamp or bcrypt gets a value of its own.
//   - Nothing that is made from an ephemeral value is recorded.
package outside

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// Door serves one walk of the graph. A nil Door can be entered, and records nothing.
type Door struct {
	host      engine.Host
	recording bool

	site Site
	// argument is the one of the site's block that is being evaluated.
	argument hcl.Range
	// calls counts the site's calls of the functions that never give one value twice.
	calls map[call]int
	// unrecorded is set while files are read for a function whose own result is
	// recorded, or is ephemeral.
	unrecorded bool
}

// Site is one evaluation of an expression or of a block's body.
type Site struct {
	// Owner is the address of what the expression belongs to, if that is known.
	Owner string
	Range hcl.Range
	// Module is the address of the module instance. Instance and Key tell apart the
	// evaluations within it; either may be zero.
	Module, Instance string
	Key              cty.Value
	// Variables are those that it can see. Loops says that it may iterate over them.
	Variables map[string]cty.Value
	Loops     bool
}

type call struct {
	argument hcl.Range
	function string
}

// New returns the door of a walk. Only an apply records: a plan is saved whole.
func New(host engine.Host, applying bool) *Door {
	return &Door{host: host, recording: applying && host.Run().Resumable, calls: map[call]int{}}
}

// Recording reports whether values are recorded.
func (d *Door) Recording() bool { return d != nil && d.recording }

// Enter must be called before each evaluation.
func (d *Door) Enter(site Site) {
	if d == nil {
		return
	}
	d.host.Evaluating(site.Owner, site.Range)
	if d.recording {
		d.site = site
		d.argument = site.Range
		clear(d.calls)
	}
}

// sharedKey is that of a value which all instances of the site have in common.
func (d *Door) sharedKey(function string, arguments []byte) string {
	return fmt.Sprintf("%s %x in %q at %q:%d", function, arguments, d.site.Module, d.site.Range.Filename, d.site.Range.Start.Byte)
}

// ownKey is that of the next call of a function that never gives one value twice.
func (d *Door) ownKey(function string) string {
	d.calls[call{d.argument, function}]++
	key := ""
	if d.site.Key != cty.NilVal {
		unmarked, _ := d.site.Key.Unmark()
		key = unmarked.GoString()
	}
	return fmt.Sprintf("%s %d in %q %q %s at %q:%d", function, d.calls[call{d.argument, function}],
		d.site.Module, d.site.Instance, key, d.argument.Filename, d.argument.Start.Byte)
}

// ephemeral reports whether a function's arguments may come from an ephemeral value.
// A loop hands out the elements of a collection without its marks, so in a site that
// has one, any ephemeral value in sight counts.
func (d *Door) ephemeral(args []cty.Value) bool {
	for _, arg := range args {
		if arg.HasMarkDeep(funcs.Ephemeral) {
			return true
		}
	}
	if len(args) == 0 || !d.site.Loops {
		return false
	}
	for _, value := range d.site.Variables {
		if value.HasMarkDeep(funcs.Ephemeral) {
			return true
		}
	}
	// Looking again would cost the size of the variables for each turn of the loop.
	d.site.Loops = false
	return false
}

// Read gives the value of a data source that the program reads by itself.
func (d *Door) Read(address string, read func() (cty.Value, diag.List)) (cty.Value, diag.List) {
	if !d.recording {
		return read()
	}
	type reading struct {
		Value schema.Value `msgpack:"value"`
		Diags diag.List    `msgpack:"diags,omitempty"`
	}
	r := engine.Recorded(d.host, "read "+address, func() reading {
		value, diags := read()
		if diags.HasErrors() {
			return reading{Diags: diags}
		}
		encoded, err := schema.Encode(value, cty.DynamicPseudoType)
		return reading{Value: encoded, Diags: append(diags, diag.FromError(err)...)}
	})
	value, err := r.Value.Decode(cty.DynamicPseudoType)
	return value, append(r.Diags, diag.FromError(err)...)
}
