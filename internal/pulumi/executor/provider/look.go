package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// Look finds out whether an object exists. Any doubt is an error.
func (p *Provider) Look(ctx context.Context, job *task.LookJob) (*engine.Sighting, error) {
	if !p.configured {
		return nil, errors.New("the provider's configuration is not known yet")
	}
	ctx, cancel := context.WithTimeout(ctx, engine.LookTime)
	defer cancel()
	reading, err := p.read(ctx, &record.Resource{URN: job.URN, ID: job.Locator.ID})
	switch {
	case err != nil && !p.lost(err) && job.Locator.MeansAbsent(err.Error()), err == nil && reading.Gone:
		return &engine.Sighting{}, nil
	case err != nil:
		return nil, p.explain(err)
	case job.First:
		return nil, fmt.Errorf("an object has the id %s already", job.Locator)
	}
	return &engine.Sighting{Present: true, ID: reading.ID}, nil
}
