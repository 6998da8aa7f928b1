package simcloud_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func create(name, parent string) simcloud.Request {
	return simcloud.Request{Op: simcloud.Create, Object: simcloud.Object{Type: "sim_vm", Name: name, Parent: parent}}
}

func TestAParentIsBusyWhileItWorks(t *testing.T) {
	cloud := simcloud.Start(t)
	cloud.LimitParents(1)
	hold := cloud.Hold(simcloud.Match{Name: "slow"})
	var slow sync.WaitGroup
	slow.Go(func() { cloud.Call(create("slow", "p")) })
	hold.Wait(t, 1)

	if got := cloud.Call(create("second", "p")).Error; got != "entity p is busy" {
		t.Errorf("a second call under the parent got %q", got)
	}
	cloud.Call(create("elsewhere", "q"))
	hold.Release()
	slow.Wait()
	cloud.Call(create("later", "p"))

	ledger := cloud.Ledger()
	if len(cloud.Objects()) != 3 || len(ledger.Busy()) != 1 || ledger.Overlap() != 2 || !ledger[0].Before(ledger[3]) || ledger[0].Before(ledger[2]) {
		t.Errorf("wrong ledger:\n%s", ledger)
	}
}

func TestFaults(t *testing.T) {
	for mode, want := range map[simcloud.Mode]struct{ made, told, failed, crash bool }{
		simcloud.Refuse:      {failed: true},
		simcloud.FailAfter:   {made: true, failed: true},
		simcloud.Partial:     {made: true, told: true, failed: true},
		simcloud.CrashBefore: {crash: true},
		simcloud.CrashAfter:  {made: true, crash: true},
		simcloud.Mangle:      {made: true, told: true},
	} {
		cloud := simcloud.New()
		cloud.Inject(simcloud.Fault{Mode: mode, Times: 1})
		answer := cloud.Call(create("a", ""))
		got := want
		got.made, got.told, got.failed, got.crash = len(cloud.Objects()) == 1, answer.Object != nil, answer.Error != "", answer.Crash
		if got != want {
			t.Errorf("%s: got %+v, want %+v", mode, got, want)
		}
		if again := cloud.Call(create("a", "")); again.Error != "" || slices.Contains(cloud.Ledger().MadeTwice(), "a") != want.made {
			t.Errorf("%s: the second call got %+v:\n%s", mode, again, cloud.Ledger())
		}
	}
}

func TestABatchFailsItemByItem(t *testing.T) {
	cloud := simcloud.Start(t)
	cloud.Inject(simcloud.Fault{Mode: simcloud.Refuse, Match: simcloud.Match{Op: simcloud.Create, Name: "b"}})
	answer, err := simcloud.NewClient(cloud.URL, "").Do(t.Context(), simcloud.Request{
		Op: simcloud.Batch, Object: simcloud.Object{Parent: "p"}, Items: []simcloud.Object{{Name: "a"}, {Name: "b"}},
	})
	if err != nil || answer.Items[0].Object.Parent != "p" || answer.Items[1].Error == "" {
		t.Fatalf("got %+v, %v", answer, err)
	}
	if ledger := cloud.Ledger(); len(ledger) != 1 || !slices.Equal(ledger[0].Made, []string{"a-1"}) {
		t.Errorf("wrong ledger:\n%s", ledger)
	}
}

func TestAThrottledClientTriesAgainInsideItsCall(t *testing.T) {
	cloud := simcloud.Start(t)
	cloud.Quota(3)
	for !cloud.Call(create("early", "")).Throttled {
	}
	early := len(cloud.Ledger())
	answer, err := simcloud.NewClient(cloud.URL, "").Do(t.Context(), create("late", ""))
	if err != nil || answer.Object == nil {
		t.Fatalf("got %+v, %v", answer, err)
	}
	if early < 3 || len(cloud.Ledger()) != early+1 || len(cloud.Objects()) != early+1 || cloud.Throttles()[0].Name != "early" {
		t.Errorf("served:\n%sthrottled:\n%s", cloud.Ledger(), cloud.Throttles())
	}
}
