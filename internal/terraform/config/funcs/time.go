package funcs

import (
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

func (o Options) timeFunctions() table {
	return table{
		"timestamp":     clock(o.Now),
		"plantimestamp": clock(func() time.Time { return o.PlanTime }),
		"timecmp":       define(cty.Number, timeCompare, text("timestamp_a"), text("timestamp_b")),
	}
}

func clock(now func() time.Time) function.Function {
	return define(cty.String, func([]cty.Value) (cty.Value, error) {
		if t := now(); !t.IsZero() {
			return cty.StringVal(t.UTC().Format(time.RFC3339)), nil
		}
		return cty.UnknownVal(cty.String), nil
	})
}

func timeCompare(args []cty.Value) (cty.Value, error) {
	var times [2]time.Time
	for i, arg := range args {
		var err error
		if times[i], err = time.Parse(time.RFC3339, arg.AsString()); err != nil {
			return cty.NilVal, function.NewArgErrorf(i, "%q is not a valid RFC 3339 timestamp, such as 2030-01-31T23:59:00Z", arg.AsString())
		}
	}
	return cty.NumberIntVal(int64(times[0].Compare(times[1]))), nil
}
