package retry_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
)

func TestWhatEndsTheTries(t *testing.T) {
	busy := errors.New("busy")
	for name, c := range map[string]struct {
		tries uint
		until time.Duration
		// third is the answer to the third try. All others get busy.
		third, want error
		wantTries   int
	}{
		"success":          {third: nil, want: nil, wantTries: 3},
		"another error":    {third: io.EOF, want: io.EOF, wantTries: 3},
		"the count":        {tries: 2, want: busy, wantTries: 2},
		"the time":         {until: 270 * time.Second, third: busy, want: busy, wantTries: 6},
		"a time gone by":   {until: -time.Second, want: busy, wantTries: 1},
		"only the context": {third: busy, want: busy, wantTries: 61},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour+time.Second)
			defer cancel()
			rule := retry.Rule{If: retry.On(busy), Pause: time.Minute, Tries: c.tries}
			if c.until != 0 {
				rule.Until = time.Now().Add(c.until)
			}
			tries := 0
			err := rule.Do(ctx, func() error {
				tries++
				if tries == 3 {
					return c.third
				}
				return busy
			})
			if !errors.Is(err, c.want) || err != nil && err.Error() != c.want.Error() || tries != c.wantTries {
				t.Errorf("%s: %v after %d tries", name, err, tries)
			}
		})
	}
}
