package project

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

func open(t *testing.T, project, stack string) (*File, *StackFile, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{"Pulumi.yaml": "name: demo\nruntime: go\n" + project, "Pulumi.dev.yaml": stack} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f, err := Load(dir)
	if err != nil {
		return nil, nil, err
	}
	s, err := f.OpenStack(f.StackPath("dev"))
	return f, s, err
}

func configure(t *testing.T, project, stack string) (p task.Project, err error) {
	f, s, err := open(t, project, stack)
	if err != nil {
		return p, err
	}
	values, err := f.Values(s, func(text string) (string, error) { return "opened " + text, nil })
	if err == nil {
		err = f.Configure(&p, values)
	}
	return p, err
}

func TestConfiguration(t *testing.T) {
	p, err := configure(t, `
config:
  size: {type: integer, default: 1}
  zone: north
  aws:region: {value: eu-west-1}
`, `
config:
  size: 010
  demo:tags: &tags {n: 2, on: true, since: 2020-01-01}
  demo:more: {<<: *tags, n: 3}
  aws:config:profile: ""
  db: {password: {secure: x}}
`)
	want := map[string]string{
		"demo:size": "010", "demo:zone": "north", "aws:region": "eu-west-1", "aws:profile": "", "demo:db": `{"password":"opened x"}`,
		"demo:tags": `{"n":2,"on":true,"since":"2020-01-01"}`, "demo:more": `{"n":3,"on":true,"since":"2020-01-01"}`,
	}
	if err != nil || !reflect.DeepEqual(p.Config, want) || !reflect.DeepEqual(p.SecretKeys, []string{"demo:db"}) {
		t.Errorf("got %v with the secrets %v, %v", p.Config, p.SecretKeys, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"config:\n  size: {type: integer}", "", "Pulumi.yaml:4: the stack  does not set demo:size"},
		{"config:\n  key: {secret: true}", "config: {key: clear}", "must be secret"},
		{"", "environment: [shared]", "Pulumi.dev.yaml:1: `environment` needs Pulumi ESC"},
		{"", "config: {a: &a [*a]}", "Pulumi.dev.yaml is not valid"},
		{"", "config: [a]", "Pulumi.dev.yaml is not valid"},
		{"requiredPulumiVersion: '<3.0.0'", "", "does not satisfy"},
	} {
		if _, err := configure(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want an error with %q", err, c[2])
		}
	}
}

func TestEditsKeepTheRestOfTheFile(t *testing.T) {
	_, s, err := open(t, "", "# Ours.\nconfig:\n  zone: north # why\n  demo:old: 1\n")
	if err != nil {
		t.Fatal(err)
	}
	s.Remove(value.Path{"old"})
	for _, err := range []error{
		s.Set(value.Path{"ports", 0, "at"}, Node(80, nil)), s.Set(value.Path{"on"}, Node("true", nil)), s.Save(),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	got, _ := os.ReadFile(s.Path)
	if want := "# Ours.\nconfig:\n  zone: north # why\n  demo:ports:\n    - at: 80\n  demo:on: \"true\"\n"; string(got) != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if s.Set(value.Path{"zone", "inner"}, Node("x", nil)) == nil || s.Set(value.Path{"ports", 5}, Node("x", nil)) == nil {
		t.Error("a path that does not fit the value was accepted")
	}
}

func TestAnyTextComesBackAsItWasSet(t *testing.T) {
	for _, text := range []string{"", "yes", "007", "null", "~", "a: b", " lead", "two\nlines\n", "\tx\ny", "\nx", "a \nb", "a\r\nb", "\xff", "2020-01-01", "<<"} {
		f, s, err := open(t, "", "")
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(s.Set(value.Path{"top"}, Node(text, nil)), s.Set(value.Path{"in", 0}, Node(text, nil)), s.Save()); err != nil {
			t.Fatal(err)
		}
		if s, err = f.OpenStack(s.Path); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		got, err := s.Values(nil)
		if want := (value.Map{"demo:top": text, "demo:in": []any{text}}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q came back as %q, %v", text, got, err)
		}
	}
}
