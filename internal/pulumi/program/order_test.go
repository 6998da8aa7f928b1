package program

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// deleteInTurn returns the URNs in the order of their deletion.
func deleteInTurn(resources []*record.Resource) (order []string) {
	var objects []*object
	live := map[string]*record.Resource{}
	for _, r := range resources {
		if objects = append(objects, &object{Resource: r}); r.Replaced == "" {
			live[r.URN] = r
		}
	}
	g := newDeleteOrder(objects, func(u string) *record.Resource { return live[u] })
	for o := g.next(true); o != nil; o = g.next(true) {
		order = append(order, o.URN+o.Replaced)
		g.finish(o)
	}
	return order
}

func TestADependentOfAComponentGoesBeforeAllWithinIt(t *testing.T) {
	got := deleteInTurn([]*record.Resource{
		{URN: "group"}, {URN: "inner", Parent: "group"}, {URN: "leaf", Parent: "inner", Custom: true},
		{URN: "user", Custom: true, Dependencies: []string{"group"}}, {URN: "last", Custom: true, Dependencies: []string{"user"}},
	})
	if want := []string{"last", "user", "leaf", "inner", "group"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Gates may form cycles where the dependencies have none, and must then give way to them.
func TestEveryDirectDependencyIsHonoured(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		resources := []*record.Resource{{URN: "0"}}
		for i := 1; i < 12; i++ {
			earlier := rapid.Map(rapid.IntRange(0, i-1), func(n int) string { return fmt.Sprint(n) })
			resources = append(resources, &record.Resource{URN: fmt.Sprint(i), Custom: rapid.Bool().Draw(t, "custom"),
				Parent: earlier.Draw(t, "parent"), Dependencies: rapid.SliceOfN(earlier, 0, 2).Draw(t, "dependencies")})
		}
		order := deleteInTurn(resources)
		if len(order) != len(resources) {
			t.Fatalf("only %v were deleted", order)
		}
		for _, r := range resources {
			for _, u := range r.Needs() {
				if slices.Index(order, u) < slices.Index(order, r.URN) {
					t.Fatalf("%s went before %s, which needs it: %v", u, r.URN, order)
				}
			}
		}
	})
}

func TestADependencyThatWasReversedEnds(t *testing.T) {
	got := deleteInTurn([]*record.Resource{
		{URN: "a", Custom: true}, {URN: "b", Custom: true, Dependencies: []string{"a"}},
		{URN: "a", Replaced: "'", Custom: true, Dependencies: []string{"b"}},
	})
	if want := []string{"a'", "b", "a"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
