package stateedit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

func state(t *testing.T, addresses string) *tfstate.State {
	s := new(tfstate.State)
	for _, text := range strings.Fields(addresses) {
		text, deposed, _ := strings.Cut(text, "~")
		address, err := addrs.ParseInstance(text)
		if err != nil {
			t.Fatal(err)
		}
		s.Objects = append(s.Objects, &tfstate.Object{Address: address, Deposed: deposed})
	}
	s.Sort()
	return s
}

func target(t *testing.T, text string) addrs.Target {
	parsed, err := addrs.ParseTarget(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func spell(s *tfstate.State) string {
	var words []string
	for _, o := range s.Objects {
		words = append(words, strings.TrimSuffix(o.Address.String()+"~"+o.Deposed, "~"))
	}
	return strings.Join(words, " ")
}

func TestMove(t *testing.T) {
	for _, c := range []struct{ before, from, to, after, refusal string }{
		{"t.a t.a~1", "t.a", "t.b[0]", "t.b[0] t.b[0]~1", ""},
		{"t.a[0] t.a[1]", "t.a", "module.m.t.b", "module.m.t.b[0] module.m.t.b[1]", ""},
		{"t.a[0] t.a[1]", "t.a[1]", "t.a", "t.a t.a[0]", ""},
		{"module.a.t.x module.a.module.b.t.x module.ab.t.x", "module.a", "module.c[0]", "module.ab.t.x module.c[0].t.x module.c[0].module.b.t.x", ""},
		{"module.a[0].t.x module.a[1].t.x", "module.a", "module.b", "module.b[0].t.x module.b[1].t.x", ""},
		{"module.a[0].t.x", "module.a", "module.b[0]", "", "must have no key"},
		{"module.a.t.x module.b.t.y", "module.a", "module.b", "", "already a module"},
		{"t.a t.b~1", "t.a", "t.b", "", "already a resource instance"},
		{"t.a[0] t.b", "t.a", "t.b", "", "already a resource at"},
		{"t.a[0]", "t.a", "t.b[0]", "", "whole resource"},
		{"t.a", "t.a", "u.a", "", "types don't match"},
		{"t.a", "t.a", "data.t.a", "", "data resource"},
		{"t.a", "t.a", "module.m", "", "must also be a resource"},
		{"module.m[0].t.a", "module.m.t.a", "t.a", "", "does not match anything"},
	} {
		s := state(t, c.before)
		want := c.after
		if c.refusal != "" {
			want = spell(s)
		}
		_, err := Move(s, target(t, c.from), target(t, c.to))
		if got := spell(s); got != want || (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestPush(t *testing.T) {
	for _, c := range []struct {
		objects, lineage string
		serial, next     uint64
		refusal          string
	}{
		{"t.a", "one", 5, 5, ""},
		{"t.b", "one", 6, 6, ""},
		{"t.b", "one", 5, 6, "same serial"},
		{"t.b", "one", 2, 6, "newer state"},
		{"t.a", "two", 2, 2, "unrelated state"},
	} {
		current, pushed := state(t, "t.a"), state(t, c.objects)
		current.Meta, pushed.Meta = tfstate.Meta{Lineage: "one", Serial: 5}, tfstate.Meta{Lineage: c.lineage, Serial: c.serial}
		err, meta := CheckPush(current, pushed), PushedMeta(current, pushed)
		if (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) || meta.Serial != c.next {
			t.Errorf("%+v gave %v, serial %d", c, err, meta.Serial)
		}
	}
}
