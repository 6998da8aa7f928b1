package run

import (
	"slices"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

func TestKeptOutputDoesNotGrowWithRefreshes(t *testing.T) {
	refreshes := slices.Repeat([]engine.Progress{{Stage: engine.StageDone, Action: engine.ActionRefresh}}, 10_000)
	eventful := []engine.Progress{{Stage: engine.StageFailed, Action: engine.ActionRefresh}, {Stage: engine.StageStarted, Action: engine.ActionCreate}}
	var o output
	kept := o.thin(slices.Concat(refreshes, eventful))
	if len(kept) != maxRefreshes+3 || kept[maxRefreshes].Stage != engine.StageNotice || !slices.Equal(kept[maxRefreshes+1:], eventful) {
		t.Errorf("%d lines are kept, ending with %v", len(kept), kept[max(len(kept)-3, 0):])
	}
	if more := o.thin(refreshes); more != nil || o.omitted != 20_000-maxRefreshes {
		t.Errorf("%d later refreshes are kept, and %d counted", len(more), o.omitted)
	}
}
