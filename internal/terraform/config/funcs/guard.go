package funcs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// guarded puts a limit, if there is one, before a function, and keeps secrets and
// stack traces out of its errors. All else is left to the function.
func guarded(f function.Function, limit func(args []cty.Value) error) function.Function {
	s := &function.Spec{Type: function.StaticReturnType(cty.DynamicPseudoType)}
	for _, p := range f.Params() {
		s.Params = append(s.Params, anything(p))
	}
	if p := f.VarParam(); p != nil {
		s.VarParam = new(anything(*p))
	}
	s.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if limit != nil {
			if err := limit(args); err != nil {
				return cty.NilVal, err
			}
		}
		v, err := f.Call(args)
		if err != nil {
			return cty.NilVal, presentable(err, args)
		}
		return v, nil
	}
	return function.New(s)
}

func presentable(err error, args []cty.Value) error {
	message := err.Error()
	if p, ok := errors.AsType[function.PanicError](err); ok {
		message = fmt.Sprintf("these arguments have no valid result (%v)", p.Value)
	}
	for _, arg := range args {
		if arg.ContainsMarked() {
			message = redact(message, arg, false)
		}
	}
	if arg, ok := errors.AsType[function.ArgError](err); ok {
		return function.NewArgError(arg.Index, errors.New(message))
	}
	return errors.New(message)
}

// minBareSecret is the length below which a secret outside quotation marks cannot be
// told from the words of a message.
const minBareSecret = 4

func redact(message string, v cty.Value, secret bool) string {
	secret = secret || v.IsMarked()
	v, _ = v.Unmark()
	switch {
	case v.IsNull() || !v.IsKnown():
	case v.CanIterateElements():
		for key, element := range v.Elements() {
			message = redact(redact(message, key, secret), element, secret)
		}
	case secret && v.Type() == cty.String:
		message = strings.ReplaceAll(message, strconv.Quote(v.AsString()), "(sensitive value)")
		if len(v.AsString()) >= minBareSecret {
			message = strings.ReplaceAll(message, v.AsString(), "(sensitive value)")
		}
	}
	return message
}
