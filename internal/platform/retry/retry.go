// Package retry repeats what has failed for a reason that time may mend.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Rule says what is repeated, and for how long. With neither Tries nor Until, only the context ends it.
type Rule struct {
	// If says whether an error is worth another try.
	If    func(error) bool
	Pause time.Duration
	// Tries counts the first one too.
	Tries uint
	// Until is the time after which a failure is final. There is always one try.
	Until time.Time
}

// On is an If for one error.
func On(target error) func(error) bool {
	return func(err error) bool { return errors.Is(err, target) }
}

// Do returns what the last try returned, also when the context ends. The library's
// own error is dropped, since its text would reach the user.
func (r Rule) Do(ctx context.Context, try func() error) error {
	var last error
	_, _ = backoff.Retry(ctx, func() (any, error) {
		last = try()
		late := !r.Until.IsZero() && !time.Now().Before(r.Until)
		if last != nil && (late || !r.If(last)) {
			return nil, backoff.Permanent(last)
		}
		return nil, last
	}, backoff.WithBackOff(backoff.NewConstantBackOff(r.Pause)), backoff.WithMaxTries(r.Tries), backoff.WithMaxElapsedTime(0))
	return last
}
