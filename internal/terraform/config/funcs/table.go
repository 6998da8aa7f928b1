// Package funcs holds the built-in functions of OpenTofu's language.
package funcs

import (
	"crypto/rand"
	"io"
	"maps"
	"time"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

type mark string

// Ephemeral is the mark of a value that must not be stored in a plan or in state.
const Ephemeral = mark("ephemeral")

// Options is what functions may know of the world.
type Options struct {
	// Files is nil where no file may be read.
	Files engine.Files
	// Dir is the absolute path of the configuration's folder, and Home the user's
	// home folder, both on the user's machine.
	Dir, Home string
	// PlanTime is plantimestamp(), which is unknown if this is zero.
	PlanTime time.Time
	// Now and Random serve timestamp and uuid. If nil, they are this machine's.
	Now    func() time.Time
	Random io.Reader
	// PureOnly makes timestamp, uuid and bcrypt unknown, as they are until apply.
	PureOnly bool
}

type table = map[string]function.Function

// Table returns every function, under its own name and under "core::". The functions may
// be used concurrently. What the caller adds to the table, templates can call too.
func Table(o Options) map[string]function.Function {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Random == nil {
		o.Random = rand.Reader
	}
	all := table{}
	add := func(name string, f function.Function) { all[name], all["core::"+name] = f, f }
	files := fileReader{o.Files}
	for _, group := range o.groups(files) {
		for name, f := range group {
			if o.PureOnly && (name == "timestamp" || name == "uuid" || name == "bcrypt") {
				f = function.Unpredictable(f)
			}
			add(name, guarded(f, limits[name]))
		}
	}
	add("try", tryfunc.TryFunc)
	add("can", tryfunc.CanFunc)
	maps.Copy(all, (&templates{files: files, outer: all}).functions(nil, 0))
	return all
}

func (o Options) groups(files fileReader) []table {
	return []table{
		libraryFunctions(), stricterFunctions(), collectionFunctions(), conversionFunctions(), stringFunctions(), encodingFunctions(),
		networkFunctions(), assumeFunctions(), o.cryptoFunctions(), o.timeFunctions(), o.pathFunctions(), files.functions(),
	}
}

// Signatures gives the functions of Table with the types that they declare, which their guards hide. They are not to be called.
func Signatures() map[string]function.Function {
	all := Table(Options{})
	for _, group := range (Options{}).groups(fileReader{}) {
		for name, f := range group {
			all[name] = f
			all["core::"+name] = f
		}
	}
	// Ours takes any type, to spare the conversion of a long list.
	all["join"] = stdlib.JoinFunc
	all["core::join"] = stdlib.JoinFunc
	return all
}

// libraryFunctions are those in which cty behaves as OpenTofu does.
func libraryFunctions() table {
	return table{
		"abs":             stdlib.AbsoluteFunc,
		"ceil":            stdlib.CeilFunc,
		"chomp":           stdlib.ChompFunc,
		"chunklist":       stdlib.ChunklistFunc,
		"coalescelist":    stdlib.CoalesceListFunc,
		"compact":         stdlib.CompactFunc,
		"concat":          stdlib.ConcatFunc,
		"csvdecode":       stdlib.CSVDecodeFunc,
		"distinct":        stdlib.DistinctFunc,
		"element":         stdlib.ElementFunc,
		"flatten":         stdlib.FlattenFunc,
		"floor":           stdlib.FloorFunc,
		"format":          stdlib.FormatFunc,
		"formatdate":      stdlib.FormatDateFunc,
		"formatlist":      stdlib.FormatListFunc,
		"indent":          stdlib.IndentFunc,
		"join":            joinFunc,
		"jsondecode":      stdlib.JSONDecodeFunc,
		"jsonencode":      stdlib.JSONEncodeFunc,
		"keys":            stdlib.KeysFunc,
		"log":             stdlib.LogFunc,
		"lower":           stdlib.LowerFunc,
		"max":             stdlib.MaxFunc,
		"merge":           stdlib.MergeFunc,
		"min":             stdlib.MinFunc,
		"parseint":        stdlib.ParseIntFunc,
		"pow":             stdlib.PowFunc,
		"range":           stdlib.RangeFunc,
		"regex":           stdlib.RegexFunc,
		"regexall":        stdlib.RegexAllFunc,
		"reverse":         stdlib.ReverseListFunc,
		"setintersection": stdlib.SetIntersectionFunc,
		"setproduct":      stdlib.SetProductFunc,
		"setsubtract":     stdlib.SetSubtractFunc,
		"setunion":        stdlib.SetUnionFunc,
		"slice":           stdlib.SliceFunc,
		"sort":            stdlib.SortFunc,
		"split":           stdlib.SplitFunc,
		"strrev":          stdlib.ReverseFunc,
		"substr":          stdlib.SubstrFunc,
		"timeadd":         stdlib.TimeAddFunc,
		"title":           stdlib.TitleFunc,
		"trim":            stdlib.TrimFunc,
		"trimprefix":      stdlib.TrimPrefixFunc,
		"trimspace":       stdlib.TrimSpaceFunc,
		"trimsuffix":      stdlib.TrimSuffixFunc,
		"upper":           stdlib.UpperFunc,
		"values":          stdlib.ValuesFunc,
		"zipmap":          stdlib.ZipmapFunc,
		"yamldecode":      yaml.YAMLDecodeFunc,
		"yamlencode":      yaml.YAMLEncodeFunc,
	}
}

// stricterFunctions refuse what cty has come to accept, since configurations catch that with try and can.
func stricterFunctions() table {
	signum := func(args []cty.Value) (cty.Value, error) {
		if _, err := wholeNumber[int64](args, 0); err != nil {
			return cty.NilVal, err
		}
		return stdlib.SignumFunc.Call(args)
	}
	return table{
		"signum": define(cty.Number, signum, param("num", cty.Number)),
	}
}

// define makes a function with a fixed result type that is never null. Its arguments
// are known, not null and unmarked, and their marks pass to the result.
func define(result cty.Type, impl func(args []cty.Value) (cty.Value, error), params ...function.Parameter) function.Function {
	return function.New(spec(result, impl, params...))
}

func spec(result cty.Type, impl func(args []cty.Value) (cty.Value, error), params ...function.Parameter) *function.Spec {
	return &function.Spec{
		Params:       params,
		Type:         function.StaticReturnType(result),
		RefineResult: (*cty.RefinementBuilder).NotNull,
		Impl:         func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	}
}

// mapping makes a function from one string to another.
func mapping(name string, f func(string) (string, error)) function.Function {
	return define(cty.String, func(args []cty.Value) (cty.Value, error) {
		s, err := f(args[0].AsString())
		if err != nil {
			return cty.NilVal, function.NewArgError(0, err)
		}
		return cty.StringVal(s), nil
	}, text(name))
}

func infallible(f func(string) string) func(string) (string, error) {
	return func(s string) (string, error) { return f(s), nil }
}

func param(name string, ty cty.Type) function.Parameter {
	return function.Parameter{Name: name, Type: ty}
}

func text(name string) function.Parameter { return param(name, cty.String) }

// anything lifts all of cty's checks from a parameter, but for its type.
func anything(p function.Parameter) function.Parameter {
	p.AllowNull, p.AllowUnknown, p.AllowDynamicType, p.AllowMarked = true, true, true, true
	return p
}
