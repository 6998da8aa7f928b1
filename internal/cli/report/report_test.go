package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

var began = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// attempt is in seconds from the start of the run.
type attempt struct {
	name, cause, limit           string
	ready, permitted, start, end int
}

func analyse(parallelism int, attempts ...attempt) *Report {
	at := func(seconds int) time.Time { return began.Add(time.Duration(seconds) * time.Second) }
	run := journal.Run{ID: "run", Stack: "stack", Command: "apply", Started: began, Approved: began, Parallelism: parallelism}
	var entries []journal.Entry
	for i, a := range attempts {
		in := &journal.Intent{
			Attempt: uint64(i), Action: engine.ActionCreate, Worker: fmt.Sprint("worker-", i%3), Name: "cloud",
			Members: []journal.Member{{Key: a.name, Address: a.name, Cause: a.cause}},
			Ready:   at(a.ready), Permitted: at(a.permitted), Placed: at(a.start),
		}
		if a.limit != "" {
			in.Limits = []string{a.limit}
		}
		run.Ended = at(a.end)
		entries = append(entries, journal.Entry{Intent: in}, journal.Entry{End: &journal.End{
			Attempt: in.Attempt, Answered: true, At: at(a.end), Took: at(a.end).Sub(at(a.start)), Verdicts: []journal.Verdict{{}},
		}})
	}
	return New(run, entries, began)
}

func TestThePathFollowsCausesAndBlamesTheLimit(t *testing.T) {
	r := analyse(0,
		attempt{"net", "", "", 0, 0, 0, 2},
		attempt{"other", "", "", 0, 0, 0, 3},
		attempt{"a", "net", "gateway gw-1", 2, 2, 2, 6},
		attempt{"b", "net", "gateway gw-1", 2, 6, 6, 10},
		attempt{"last", "b", "", 10, 10, 10, 11},
	)
	var path []string
	for _, c := range r.Path {
		path = append(path, c.Address)
	}
	if got := strings.Join(path, " "); got != "net b last" {
		t.Errorf("the path is %s", got)
	}
	if want := (Times{Permit: 4 * time.Second, Work: 7 * time.Second}); r.OnPath != want || r.Spent.Work != 14*time.Second {
		t.Errorf("on the path %+v, in all %+v", r.OnPath, r.Spent)
	}
	if p := r.Parents[0]; p.Name != "gateway gw-1" || p.Calls != 2 || p.Peak != 1 || !strings.Contains(r.Advice, `raise max in limit "gateway"`) {
		t.Errorf("parent %+v; advice: %s", p, r.Advice)
	}
}

func TestAdviceNamesTheCapThatWasReached(t *testing.T) {
	waves := func(width int) (list []attempt) {
		for i := range 2 * width {
			list = append(list, attempt{name: fmt.Sprint(i), start: i / width * 5, end: i/width*5 + 5})
		}
		return list
	}
	for want, r := range map[string]*Report{
		"raise -parallelism": analyse(4, waves(4)...),
		"raise processes in": analyse(0, waves(10)...),
		"raise its -slots":   analyse(0, waves(3)...),
		"No setting":         analyse(0, attempt{name: "only", end: 5}),
		"changed nothing":    analyse(0),
	} {
		if !strings.Contains(r.Advice, want) {
			t.Errorf("want %q in: %s", want, r.Advice)
		}
	}
}
