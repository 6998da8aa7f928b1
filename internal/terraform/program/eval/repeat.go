package eval

import (
	"iter"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/funcs"
)

// RepeatKind is the argument that gives a block its instances.
type RepeatKind uint8

// The kinds of repetition.
const (
	Single RepeatKind = iota
	Count
	ForEach
	Enabled
)

func (k RepeatKind) String() string { return [...]string{"", "count", "for_each", "enabled"}[k] }

// KeyKind is that of the instances' keys.
func (k RepeatKind) KeyKind() addrs.KeyKind {
	return [...]addrs.KeyKind{Count: addrs.IntKeyKind, ForEach: addrs.StringKeyKind, Enabled: addrs.NoKeyKind}[k]
}

// Repeat is an analysed count, for_each or enabled argument. Single has no Expr.
type Repeat struct {
	Kind RepeatKind
	Expr *Expr
}

// NewRepeat analyses whichever argument is set.
func NewRepeat(r config.Repetition) (repeat Repeat, diags diag.List) {
	switch {
	case r.Count != nil:
		repeat.Kind = Count
		repeat.Expr, diags = NewExpr(r.Count)
	case r.ForEach != nil:
		repeat.Kind = ForEach
		repeat.Expr, diags = NewExpr(r.ForEach)
	case r.Enabled != nil:
		repeat.Kind = Enabled
		repeat.Expr, diags = NewExpr(r.Enabled)
	}
	return repeat, diags
}

// Any is the Each of an instance about which nothing is known.
func (r Repeat) Any() Each {
	if r.Kind == Count {
		return Each{Key: cty.UnknownVal(cty.Number)}
	}
	return Each{Key: cty.UnknownVal(cty.String), Value: cty.DynamicVal}
}

// Unknown is the error for an Expansion that has to be known and is not.
func (r Repeat) Unknown() diag.List {
	what := "value depends"
	if r.Kind == ForEach {
		what = "map or set has keys that depend"
	}
	return r.invalid("The %q %s on resource attributes that cannot be determined until apply, so the instances cannot be planned.\n\n"+
		"Base it on values that are known when planning, or first apply only what it depends on, with -target or -exclude.", r.Kind, what)
}

func (r Repeat) invalid(detail string, args ...any) diag.List {
	return ErrorAt(r.Expr.Range(), "Invalid "+r.Kind.String()+" argument", detail, args...)
}

// Expansion is the instances of a block in one module instance.
type Expansion struct {
	Kind RepeatKind
	// Unknown says that the instances cannot be told yet. There are then none.
	Unknown bool
	Len     int

	// keys is sorted. It and values are set for ForEach.
	keys   []string
	values []cty.Value
}

// Listed gives the expansion that has some keys, leaving out those of another kind.
// A count has the gaps between its keys too, and for_each has no values.
func Listed(kind RepeatKind, keys []addrs.Key) *Expansion {
	x := &Expansion{Kind: kind}
	for _, key := range keys {
		switch {
		case key.Kind() != kind.KeyKind():
		case kind == Count:
			x.Len = max(x.Len, key.Int()+1)
		case kind == ForEach:
			x.keys, x.Len = append(x.keys, key.Text()), x.Len+1
		default:
			x.Len = 1
		}
	}
	if slices.Sort(x.keys); kind == Single {
		x.Len = 1
	}
	return x
}

// Key is that of instance i.
func (x *Expansion) Key(i int) addrs.Key {
	switch x.Kind {
	case Count:
		return addrs.IntKey(i)
	case ForEach:
		return addrs.StringKey(x.keys[i])
	}
	return addrs.NoKey
}

// Each gives count or each for instance i.
func (x *Expansion) Each(i int) Each {
	switch x.Kind {
	case Count:
		return Each{Key: cty.NumberIntVal(int64(i))}
	case ForEach:
		return Each{Key: cty.StringVal(x.keys[i]), Value: x.values[i]}
	}
	return Each{}
}

// Index undoes Key.
func (x *Expansion) Index(key addrs.Key) (int, bool) {
	switch {
	case key.Kind() != x.Kind.KeyKind():
		return 0, false
	case x.Kind == ForEach:
		return slices.BinarySearch(x.keys, key.Text())
	}
	return key.Int(), 0 <= key.Int() && key.Int() < x.Len
}

// Collect gives the value of the whole block from those of its instances. One
// that is cty.NilVal is left out where that moves no other, and else is unknown.
func (x *Expansion) Collect(instance func(i int) cty.Value) cty.Value {
	switch {
	case x.Unknown:
		return cty.DynamicVal
	case x.Kind == Count:
		values, length := make([]cty.Value, x.Len), 0
		for i := range values {
			if values[i] = instance(i); Absent(values[i]) {
				values[i] = cty.DynamicVal
			} else {
				length = i + 1
			}
		}
		return cty.TupleVal(values[:length])
	case x.Kind == ForEach:
		values := make(map[string]cty.Value, x.Len)
		for i, key := range x.keys {
			if v := instance(i); !Absent(v) {
				values[key] = v
			}
		}
		return cty.ObjectVal(values)
	case x.Len == 0:
		return cty.NullVal(cty.DynamicPseudoType)
	}
	switch v := instance(0); {
	case !Absent(v):
		return v
	case x.Kind == Enabled:
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return cty.DynamicVal
}

// Absent reports whether v is cty.NilVal, to which not every value can be compared.
func Absent(v cty.Value) bool { return v.Type() == cty.NilType }

// Expand evaluates a repetition. It allocates nothing for a count, however large.
func (s Scope) Expand(r Repeat) (*Expansion, diag.List) {
	x := &Expansion{Kind: r.Kind}
	if r.Kind == Single {
		x.Len = 1
		return x, nil
	}
	v, diags := s.Value(r.Expr)
	switch {
	case diags.HasErrors():
	case v.HasMark(funcs.Ephemeral) && r.Kind != Enabled:
		diags = r.invalid("The %q value is ephemeral, but instance keys are stored in the state.", r.Kind)
	case r.Kind == ForEach:
		diags = append(diags, r.forEach(v, x)...)
	case r.Kind == Count:
		diags = append(diags, r.count(v, x)...)
	default:
		diags = append(diags, r.enabled(v, x)...)
	}
	return x, diags
}

func (r Repeat) unsuitable(why any) diag.List {
	return r.invalid("The given %q argument value is unsuitable: %s.", r.Kind, why)
}

func (r Repeat) count(v cty.Value, x *Expansion) diag.List {
	v, _ = v.Unmark()
	v, err := convert.Convert(v, cty.Number)
	switch {
	case err != nil:
		return r.unsuitable(err)
	case v.IsNull():
		return r.invalid(`The given "count" argument value is null. An integer is required.`)
	case !v.IsKnown():
		x.Unknown = true
		return nil
	}
	var n int
	if err := gocty.FromCtyValue(v, &n); err != nil {
		return r.unsuitable(err)
	}
	if n < 0 {
		return r.unsuitable("must be greater than or equal to zero")
	}
	x.Len = n
	return nil
}

func (r Repeat) enabled(v cty.Value, x *Expansion) diag.List {
	if v.IsMarked() {
		return r.unsuitable("it is sensitive or ephemeral, and whether the instance exists would disclose it")
	}
	v, err := convert.Convert(v, cty.Bool)
	switch {
	case err != nil:
		return r.unsuitable(err)
	case v.IsNull():
		return r.invalid(`The given "enabled" argument value is null. A boolean is required.`)
	case !v.IsKnown():
		x.Unknown = true
	case v.True():
		x.Len = 1
	}
	return nil
}

func (r Repeat) forEach(v cty.Value, x *Expansion) diag.List {
	known, diags := r.collection(v, false)
	if x.Unknown = !known; !known {
		return diags
	}
	for key, value := range v.Elements() {
		x.keys, x.values = append(x.keys, key.AsString()), append(x.values, value)
	}
	x.Len = len(x.keys)
	return nil
}

// collection checks a for_each value, and reports whether its keys are known.
func (r Repeat) collection(v cty.Value, tuples bool) (known bool, _ diag.List) {
	switch ty := v.Type(); {
	case v.IsMarked():
		return false, r.invalid("Sensitive values, or values derived from sensitive values, cannot be used as for_each arguments. " +
			"If used, the sensitive value could be exposed as a resource instance key.")
	case v.IsNull():
		return false, r.unsuitable(`the given "for_each" argument value is null. A map, or set of strings is allowed`)
	case ty == cty.DynamicPseudoType:
		return false, nil
	case ty.IsMapType(), ty.IsObjectType(), tuples && ty.IsTupleType():
		return v.IsKnown(), nil
	case !ty.IsSetType():
		return false, r.unsuitable(`the "for_each" argument must be a map, or set of strings, and you have provided a value of type ` + ty.FriendlyName())
	case !v.IsWhollyKnown():
		return false, nil
	case v.LengthInt() > 0 && ty.ElementType() != cty.String:
		return false, r.unsuitable(`"for_each" supports maps and sets of strings, but you have provided a set containing type ` + ty.ElementType().FriendlyName())
	case v.LengthInt() > 0 && v.HasElement(cty.NullVal(cty.String)).True():
		return false, r.unsuitable(`"for_each" sets must not contain null values`)
	}
	return true, nil
}

// Iterate evaluates the for_each of an import block, which may also be a tuple.
// The sequence is nil if the keys are not known.
func (s Scope) Iterate(r Repeat) (iter.Seq[Each], diag.List) {
	if r.Kind == Single {
		return slices.Values([]Each{{}}), nil
	}
	v, diags := s.Value(r.Expr)
	if diags.HasErrors() {
		return nil, diags
	}
	if known, diags := r.collection(v, true); !known {
		return nil, diags
	}
	return func(yield func(Each) bool) {
		for key, value := range v.Elements() {
			if !yield(Each{key, value}) {
				return
			}
		}
	}, nil
}

// Keys returns the expansion without each.value, to be kept for long.
func (x *Expansion) Keys() *Expansion {
	return &Expansion{Kind: x.Kind, Unknown: x.Unknown, Len: x.Len, keys: x.keys}
}
