package cli

import (
	"context"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// run finds the stack of an operation, and performs the operation on it.
func (f *folder) run(ctx context.Context, r *request) error {
	if err := f.describe(ctx, r); err != nil {
		return err
	}
	return f.env.WithClient(ctx, func(client engine.Client) error {
		s, err := f.find(ctx, client)
		if err != nil {
			return err
		}
		if err := f.checkNotPulumis(s); err != nil {
			return err
		}
		if !r.PreviewOnly && !f.env.Fleet() {
			if err := f.remember(lastUsedNote); err != nil {
				return err
			}
		}
		_, err = f.perform(ctx, client, engine.Request{Stack: s.Stored}, r)
		return err
	})
}
