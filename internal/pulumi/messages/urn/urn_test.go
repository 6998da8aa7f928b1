package urn

import "testing"

func TestPartsSurviveNesting(t *testing.T) {
	root := Root("dev", "demo")
	group := New("dev", "demo", root, "my:index:Group", "g")
	child := New("dev", "demo", group, "toy:index:Thing", "a::b$c")
	if want := "urn:pulumi:dev::demo::my:index:Group$toy:index:Thing::a::b$c"; child != want {
		t.Fatalf("got %s, want %s", child, want)
	}
	got := [4]string{Stack(child), Project(child), Type(child), Name(child)}
	if want := [4]string{"dev", "demo", "toy:index:Thing", "a::b$c"}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if u, id := SplitReference(Reference(child, "id")); u != child || id != "id" {
		t.Errorf("the reference splits into %q and %q", u, id)
	}
}

func TestMatch(t *testing.T) {
	const u = "urn:pulumi:dev::demo::toy:index:Thing::web-1"
	for pattern, want := range map[string]bool{
		u: true, u + "0": false, u[:len(u)-1]: false, "**::web-*": true, "*::web-1": false, "**": true,
		"urn:pulumi:dev::demo::toy:*:*::*": true, "**Thing::db*": false,
	} {
		if got := Match(pattern, u); got != want {
			t.Errorf("Match(%q) = %v", pattern, got)
		}
	}
}
