package page

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/render"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// width is that of the few paragraphs in a plan's text.
const width = 100

// readMessage takes what a run on one stack has shown.
func readMessage(run *content.Run, data []byte) error {
	message, err := job.DecodeMessage(data)
	if message.Plan != nil {
		run.Plans = append(run.Plans, worded(map[string][]byte{"": message.Plan}))
	}
	run.Diags = append(run.Diags, message.Warnings...)
	return err
}

// readNews takes what a run on many stacks has shown.
func readNews(run *content.Run, data []byte) error {
	news, err := job.DecodeNews(data)
	switch {
	case err != nil:
		return err
	case news.Report != nil:
		return takeReport(run, news.Report)
	case news.Review:
		plans := map[string][]byte{}
		for folder, s := range run.Stacks {
			if s.Plan != nil {
				plans[folder] = s.Plan
				s.Plan = nil
			}
		}
		run.Plans = append(run.Plans, worded(plans))
	}
	return nil
}

func takeReport(run *content.Run, report *job.Report) error {
	s := &content.Standing{Status: string(report.Status), Because: report.Because, Counts: counts(report.Done)}
	run.Stacks[report.Folder] = s
	for _, d := range report.Diags {
		d.Address = engine.Qualified(report.Folder, d.Address)
		run.Diags = append(run.Diags, d)
	}
	if report.Plan == nil || report.Status != job.Planned {
		return nil
	}
	p, err := plan.Decode(report.Plan)
	if err != nil {
		return err
	}
	s.Counts = counts(p.Counts())
	s.Plan = report.Plan
	if report.Provisional {
		s.Because = "checked again after the stacks before it"
	}
	return nil
}

func counts(n plan.Counts) content.Counts {
	return content.Counts{Import: n.Import, Add: n.Add, Change: n.Change, Destroy: n.Destroy, Forget: n.Forget}
}

// worded returns the function that words some plans, which are given by folder, as the terminal does.
func worded(plans map[string][]byte) func() (*content.Plan, error) {
	return sync.OnceValues(func() (*content.Plan, error) {
		all := render.Estate{Options: render.Options{Width: width}}
		folders := slices.Sorted(maps.Keys(plans))
		texts := make([]render.Worded, len(folders))
		numbers := make([]plan.Counts, len(folders))
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i, folder := range folders {
			group.Go(func() error {
				p, err := plan.Decode(plans[folder])
				if err == nil {
					numbers[i] = p.Counts()
					texts[i], err = all.Word(folder, p)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", engine.Qualified(folder, "the plan cannot be shown"), err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		var sum plan.Counts
		for i := range folders {
			all.Take(texts[i])
			sum = sum.Plus(numbers[i])
		}
		return &content.Plan{Counts: counts(sum), Groups: all.Groups()}, nil
	})
}
