package outside

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

// BuiltIn returns a context with the built-in functions, which reach outside only
// through the door.
func (d *Door) BuiltIn(o funcs.Options) *hcl.EvalContext {
	o.Files = templateFiles{Files: d.host.Files(), door: d}
	o.Now = d.host.Now
	o.Random = d.host.Random()
	// Templates call functions through this very table, so they see the changes too.
	table := funcs.Table(o)
	for spelling, f := range table {
		switch name := strings.TrimPrefix(spelling, "core::"); {
		case !d.recording:
		case name == "uuid", name == "timestamp", name == "bcrypt":
			table[spelling] = d.record(f, func([]byte) string { return d.ownKey(name) })
		case name == "templatefile", name == "templatestring":
			table[spelling] = d.template(f)
		case strings.HasPrefix(name, "file"):
			table[spelling] = d.record(f, func(args []byte) string { return d.sharedKey(name, args) })
		}
	}
	return &hcl.EvalContext{Functions: table}
}

// Provided makes the providers' functions in a table go through the door.
func (d *Door) Provided(table map[string]function.Function) {
	for name, f := range table {
		if d.recording {
			table[name] = d.record(f, func(args []byte) string { return d.sharedKey(name, args) })
		}
	}
}

// around returns a function like f whose calls, with the arguments just as they were
// written, go to call.
func around(f function.Function, call func(args []cty.Value) (cty.Value, error)) function.Function {
	lenient := func(p function.Parameter) function.Parameter {
		return function.Parameter{Name: p.Name, Type: p.Type, AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true}
	}
	spec := &function.Spec{
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args) },
	}
	for _, p := range f.Params() {
		spec.Params = append(spec.Params, lenient(p))
	}
	if p := f.VarParam(); p != nil {
		spec.VarParam = new(lenient(*p))
	}
	return function.New(spec)
}

// result is a function's result as it is recorded.
type result struct {
	Value []byte `msgpack:"value,omitempty"`
	Error string `msgpack:"error,omitempty"`
	// Argument is the one that the error is about, if any.
	Argument *int `msgpack:"argument,omitempty"`
}

// record makes a function's results recorded. key is given a digest of the arguments.
func (d *Door) record(f function.Function, key func(args []byte) string) function.Function {
	return around(f, func(args []cty.Value) (cty.Value, error) {
		plain, marks := cty.TupleVal(args).UnmarkDeep()
		if len(args) > 0 && d.unrecorded || d.ephemeral(args) || !plain.IsWhollyKnown() {
			return d.callUnrecorded(f, args)
		}
		encoded, err := schema.Encode(plain, cty.DynamicPseudoType)
		if err != nil {
			return cty.NilVal, err
		}
		digest := sha256.Sum256(encoded.Data)
		r := engine.Recorded(d.host, key(digest[:16]), func() result { return resultOf(d.callUnrecorded(f, args)) })
		switch {
		case r.Argument != nil:
			return cty.NilVal, function.NewArgError(*r.Argument, errors.New(r.Error))
		case r.Error != "":
			return cty.NilVal, errors.New(r.Error)
		}
		value, err := schema.Value{Data: r.Value}.DecodeUnmarked(cty.DynamicPseudoType)
		if err != nil {
			return cty.NilVal, err
		}
		return value.WithMarks(marks), nil
	})
}

func resultOf(value cty.Value, err error) result {
	var encoded schema.Value
	if err == nil {
		encoded, err = schema.Encode(value, cty.DynamicPseudoType)
	}
	if err == nil {
		return result{Value: encoded.Data}
	}
	if about, ok := errors.AsType[function.ArgError](err); ok {
		return result{Error: err.Error(), Argument: &about.Index}
	}
	return result{Error: err.Error()}
}

func (d *Door) callUnrecorded(f function.Function, args []cty.Value) (cty.Value, error) {
	was := d.unrecorded
	d.unrecorded = true
	defer func() { d.unrecorded = was }()
	return f.Call(args)
}

// template keeps what a template does with ephemeral values from being recorded: inside
// it they have no marks. The results of templates are not recorded, but what they read.
func (d *Door) template(f function.Function) function.Function {
	return around(f, func(args []cty.Value) (cty.Value, error) {
		if d.ephemeral(args) {
			return d.callUnrecorded(f, args)
		}
		return f.Call(args)
	})
}

// templateFiles records the files that are read outside any recorded function, which
// are the templates.
type templateFiles struct {
	engine.Files
	door *Door
}

func (t templateFiles) ReadFile(path string) ([]byte, error) {
	d := t.door
	if !d.recording || d.unrecorded {
		return t.Files.ReadFile(path)
	}
	type file struct {
		Data    []byte `msgpack:"data,omitempty"`
		Error   string `msgpack:"error,omitempty"`
		Missing bool   `msgpack:"missing,omitempty"`
	}
	f := engine.Recorded(d.host, d.sharedKey("template", []byte(path)), func() file {
		data, err := t.Files.ReadFile(path)
		if err != nil {
			return file{Error: err.Error(), Missing: errors.Is(err, fs.ErrNotExist)}
		}
		return file{Data: data}
	})
	switch {
	case f.Missing:
		return nil, fs.ErrNotExist
	case f.Error != "":
		return nil, errors.New(f.Error)
	}
	return f.Data, nil
}
