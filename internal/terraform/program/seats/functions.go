package seats

import (
	"errors"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

// Functions gives the functions of the providers that a module requires.
func (s *Seats) Functions(m *config.Module) map[string]function.Function {
	table := map[string]function.Function{}
	for local, required := range m.RequiredProviders {
		prefixes := []string{"provider::" + local + "::"}
		for _, addr := range required.Aliases {
			prefixes = append(prefixes, prefixes[0]+addr.Alias+"::")
		}
		for addr := range m.Providers {
			if addr.Name == local && addr.Alias != "" {
				prefixes = append(prefixes, prefixes[0]+addr.Alias+"::")
			}
		}
		for name, signature := range s.Schemas[required.Source].Functions {
			f := s.function(required.Source, name, signature)
			for _, prefix := range prefixes {
				table[prefix+name] = f
			}
		}
	}
	return table
}

func parameter(p schema.Parameter) function.Parameter {
	return function.Parameter{Name: p.Name, Type: p.Type, AllowNull: p.AllowNull, AllowUnknown: p.AllowUnknown, AllowDynamicType: true}
}

func (s *Seats) function(p addrs.Provider, name string, signature *schema.Function) function.Function {
	spec := &function.Spec{Type: function.StaticReturnType(signature.Return)}
	for _, param := range signature.Parameters {
		spec.Params = append(spec.Params, parameter(param))
	}
	if signature.Variadic != nil {
		spec.VarParam = new(parameter(*signature.Variadic))
	}
	spec.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		call := &step.Function{Name: name}
		for i, arg := range args {
			if !signature.Parameter(i).AllowUnknown && !arg.IsWhollyKnown() {
				return cty.UnknownVal(signature.Return), nil
			}
			encoded, err := schema.Encode(arg, signature.Parameter(i).Type)
			if err != nil {
				return cty.NilVal, function.NewArgError(i, err)
			}
			call.Arguments = append(call.Arguments, encoded)
		}
		return s.callFunction(p, call, signature.Return)
	}
	return function.New(spec)
}

// callFunction blocks. A provider's functions are pure, so each result is kept.
func (s *Seats) callFunction(p addrs.Provider, call *step.Function, returns cty.Type) (cty.Value, error) {
	payload := step.Request{Function: call}.Encode()
	key := p.String() + string(payload)
	if result, ok := s.results[key]; ok {
		return result, nil
	}
	r := replyOf(s.host.Wait(engine.Call{Provider: s.unconfigured(p, forFunctions), Payload: payload}))
	for i, d := range r.Diags {
		if d.Warning {
			continue
		}
		err := errors.New(d.Summary)
		if d.Detail != "" {
			err = errors.New(d.Detail)
		}
		if path := r.Answer.Place(i).Path; len(path) == 1 && 0 <= path[0].Index && path[0].Index < int64(len(call.Arguments)) {
			err = function.NewArgError(int(path[0].Index), err)
		}
		return cty.NilVal, err
	}
	if !r.OK() {
		return cty.NilVal, errors.New("the run was cancelled")
	}
	result, err := r.Answer.Value.DecodeUnmarked(returns)
	if err == nil {
		s.results[key] = result
	}
	return result, err
}
