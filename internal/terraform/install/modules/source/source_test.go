package source

import (
	"strings"
	"testing"
)

func TestSpelling(t *testing.T) {
	for raw, want := range map[string]string{
		`.\a\..\b/`:                          "local ./b",
		"./../a":                             "local ../a",
		"../":                                "local ../",
		"acme/net/aws//sub/":                 "registry registry.opentofu.org/acme/net/aws//sub",
		"Example.com/Acme/net/aws":           "registry example.com/Acme/net/aws",
		"github.com/acme/net/a//b?ref=v1":    "git git::https://github.com/acme/net.git//a/b?ref=v1",
		"git@example.com:acme/net.git//a":    "git git::ssh://git@example.com/acme/net.git//a",
		"git::me@example.com:net.git?ref=x":  "git git::ssh://me@example.com/net.git?ref=x",
		"git::/srv/net":                      "git git::file:///srv/net",
		"https://example.com/a.zip//b?c=//d": "http https://example.com/a.zip//b?c=//d",
		"/srv/net":                           "file file:///srv/net",
		"b.s3-eu-west-1.amazonaws.com/a.zip": "s3 s3::https://s3-eu-west-1.amazonaws.com/b/a.zip",
		"oci://example.com/net":              "oci oci://example.com/net",
	} {
		s, err := Parse(raw)
		if got := string(s.Kind) + " " + s.String(); got != want || !s.Matches(s.String()) {
			t.Errorf("%s gives %q, %v; want %q", raw, got, err, want)
		}
	}
	for _, raw := range []string{"", "modules/net", "github.com/acme", "https://example.com/a.zip//../b", "acme/net/aws//../b", "local::/a"} {
		if s, err := Parse(raw); err == nil {
			t.Errorf("%q was read as %v", raw, s)
		}
	}
}

func TestThePublicRegistriesAreOne(t *testing.T) {
	s, _ := Parse("acme/net/aws")
	if !s.Matches("registry.terraform.io/acme/net/aws") || s.Matches("example.com/acme/net/aws") || s.Matches("acme/net/aws//a") {
		t.Error("wrong matches")
	}
}

func TestCredentialsAreHidden(t *testing.T) {
	s, _ := Parse("git::https://me:hunter2@example.com/net?ref=v1&sshkey=hunter2&private_token=hunter2")
	if got := s.Redacted(); strings.Contains(got, "hunter2") || !strings.Contains(got, "example.com/net?ref=v1") {
		t.Error(got)
	}
}
