// Package settings reads a backend's settings, with the environment variables that
// stand in for them, and collects what is wrong with them.
package settings

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
)

// Env is what a backend takes from the command that opens it.
type Env struct {
	// Dir is the configuration's folder, where relative paths start.
	Dir string
	// Vars is the user's environment. It also selects the CLI configuration, which has the
	// tokens for cloud and remote. The SDKs' own chains of credentials read the process's.
	Vars cliconfig.Env
	// StateOnly says that the command will neither plan nor apply. Only then may it open
	// a cloud workspace whose plans the server must run.
	StateOnly bool
}

// Values is a backend's settings, or an object among them. A method that finds a bad
// value notes that for Err, and gives the zero value.
type Values struct {
	Env
	// block is what the settings belong to, as in "the s3 backend". kind is "backend" or "encryption".
	block, kind string
	// within is the path of the object, with a final dot.
	within   string
	values   map[string]cty.Value
	problems *diag.List
}

// Read converts an object to a backend's schema.
func Read(backend string, block *schema.Block, value cty.Value, env Env) Values {
	return Values{Env: env, block: "the " + backend + " backend", kind: "backend"}.read(block, value)
}

// ReadBlock is Read for the key provider or method of an encryption block that has an address.
func ReadBlock(address string, block *schema.Block, value cty.Value, env Env) Values {
	return Values{Env: env, block: address, kind: "encryption"}.read(block, value)
}

func (v Values) read(block *schema.Block, value cty.Value) Values {
	v.problems = new(diag.List)
	value, _ = value.UnmarkDeep()
	v.values = v.conform(block.Attributes, block.Blocks, value)
	return v
}

// conform gives the settings that are not null.
func (v Values) conform(attributes map[string]*schema.Attribute, blocks map[string]*schema.NestedBlock, object cty.Value) map[string]cty.Value {
	var given map[string]cty.Value
	switch ty := object.Type(); {
	case object.IsNull():
	case object.IsKnown() && (ty.IsObjectType() || ty.IsMapType()):
		given = object.AsValueMap()
	default:
		v.Invalid("", "must be an object")
		return nil
	}
	maps.DeleteFunc(given, func(_ string, value cty.Value) bool { return value.IsNull() })
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if _, ok := given[name]; !ok && attributes[name].Required {
			v.Invalid(name, "is required")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := given[name]
		switch attribute := attributes[name]; {
		case !value.IsWhollyKnown():
			v.Invalid(name, "is not known yet")
		case blocks[name] != nil:
			given[name] = cty.ObjectVal(v.Object(name).conform(blocks[name].Block.Attributes, nil, value))
		case attribute == nil:
			v.Invalid(name, "is not one of its settings")
		case attribute.Nested != nil:
			given[name] = cty.ObjectVal(v.Object(name).conform(attribute.Nested.Attributes, nil, value))
		default:
			converted, err := convert.Convert(value, attribute.Type)
			if err != nil {
				v.Invalid(name, "has the wrong type: %v", err)
			}
			given[name] = converted
		}
	}
	return given
}

// Invalid notes what is wrong with a setting, in words that follow its name.
func (v Values) Invalid(name, format string, args ...any) {
	subject := cmp.Or(strings.TrimSuffix(v.within+name, "."), "config")
	problem := diag.Errorf("Invalid "+v.kind+" setting", "In %s, %q %s.", v.block, subject, fmt.Sprintf(format, args...))
	*v.problems = append(*v.problems, problem...)
}

// Err gives everything that was noted, or nil.
func (v Values) Err() error { return v.problems.Err() }

// Failed is the error for a backend whose settings are well formed, but do not get us in.
func (v Values) Failed(err error) error {
	return diag.Errorf("Cannot open "+v.block, "%v", err).Err()
}

// Has reports whether the configuration gives a setting.
func (v Values) Has(name string) bool {
	_, ok := v.values[name]
	return ok
}

// Value gives a setting that the configuration has.
func (v Values) Value(name string) cty.Value { return v.values[name] }

// Exclusive notes a problem if the configuration gives both settings.
func (v Values) Exclusive(name, other string) {
	if v.Has(name) && v.Has(other) {
		v.Invalid(name, "cannot be set together with %q", v.within+other)
	}
}

// Object gives the settings inside one, which has none if it is not set.
func (v Values) Object(name string) Values {
	inner := v
	inner.within += name + "."
	inner.values = nil
	if v.Has(name) {
		inner.values = v.values[name].AsValueMap()
	}
	return inner
}

// Variable gives the first of the environment variables that is not empty.
func (v Values) Variable(names ...string) string {
	for _, name := range names {
		if text := v.Vars.Get(name); text != "" {
			return text
		}
	}
	return ""
}

// String gives a setting or, if it is not set, the first of the variables that is.
func (v Values) String(name string, variables ...string) string {
	if v.Has(name) {
		return v.values[name].AsString()
	}
	return v.Variable(variables...)
}

// Required is String for a setting that must not be empty.
func (v Values) Required(name string, variables ...string) string {
	text := v.String(name, variables...)
	switch {
	case text != "":
	case len(variables) > 0:
		v.Invalid(name, "is required; set it, or %s", strings.Join(variables, " or "))
	default:
		v.Invalid(name, "must not be empty")
	}
	return text
}

// Bool is String for a setting that is true or false.
func (v Values) Bool(name string, fallback bool, variables ...string) bool {
	if v.Has(name) {
		return v.values[name].True()
	}
	text := v.Variable(variables...)
	if text == "" {
		return fallback
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		v.Invalid(name, "must be true or false, but %s is %q", strings.Join(variables, " or "), text)
	}
	return on
}

// Count is String for a whole number that is not negative.
func (v Values) Count(name string, fallback int, variables ...string) int {
	text := v.Variable(variables...)
	if v.Has(name) {
		text = v.values[name].AsBigFloat().Text('f', -1)
	}
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		v.Invalid(name, "must be a whole number, 0 or more, and not %q", text)
		return 0
	}
	return int(n)
}

// Strings gives a list or a set.
func (v Values) Strings(name string) []string {
	if !v.Has(name) {
		return nil
	}
	var all []string
	for _, element := range v.values[name].Elements() {
		all = append(all, v.element(name, element))
	}
	return all
}

// Map gives a map of strings.
func (v Values) Map(name string) map[string]string {
	if !v.Has(name) {
		return nil
	}
	all := map[string]string{}
	for key, element := range v.values[name].Elements() {
		all[key.AsString()] = v.element(name, element)
	}
	return all
}

func (v Values) element(name string, element cty.Value) string {
	if element.IsNull() {
		v.Invalid(name, "must not hold null")
		return ""
	}
	return element.AsString()
}

// Path makes a path absolute. It may start with "~/"; an empty one stays empty.
func (e Env) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(cmp.Or(e.Vars.Get("HOME"), e.Vars.Get("USERPROFILE")), rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.Dir, path)
}

// File gives what is in the file that a setting names, or nil if it names none.
func (v Values) File(name string, variables ...string) []byte {
	path := v.Path(v.String(name, variables...))
	if path == "" {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		v.Invalid(name, "names a file that cannot be read: %v", err)
	}
	return data
}
