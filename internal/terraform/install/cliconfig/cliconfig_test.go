package cliconfig

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/registrytest"
)

func load(t *testing.T, files map[string]string, env ...string) (*Config, string, error) {
	home := t.TempDir()
	registrytest.WriteFiles(t, home, files)
	c, diags := Load(home, append(env, "HOME="+home))
	return c, home, diags.Err()
}

func TestWhichFileIsRead(t *testing.T) {
	files := map[string]string{
		".tofurc": `plugin_cache_dir = "$HOME/tofu"`, ".terraformrc": `plugin_cache_dir = "terraform"`, "named": `plugin_cache_dir = "named"`,
	}
	check := func(want string, env ...string) {
		t.Helper()
		if c, home, err := load(t, files, env...); err != nil || c.PluginCache != filepath.Join(home, want) {
			t.Errorf("got %+v, %v; want the cache %s", c, err, want)
		}
	}
	check("tofu")
	check("named", "TF_CLI_CONFIG_FILE=named")
	check("variable", "TF_PLUGIN_CACHE_DIR=variable")
	delete(files, ".tofurc")
	check("terraform")
}

func TestAnInvalidByteIsRefusedWithItsLine(t *testing.T) {
	_, _, err := load(t, map[string]string{".tofurc": "\nplugin_cache_dir = \"caf\xe9\"\n"})
	if err == nil || !strings.Contains(err.Error(), ".tofurc:2") || !strings.Contains(err.Error(), "0xE9") {
		t.Errorf("got %v", err)
	}
}

func TestTheJSONForm(t *testing.T) {
	for _, text := range []string{
		`{"provider_installation": [{"filesystem_mirror": [{"path": "m"}], "direct": [{"exclude": ["acme/*"]}]}]}`,
		`{"provider_installation": {"filesystem_mirror": {"path": "m"}, "direct": {"exclude": ["acme/*"]}}}`,
	} {
		c, _, err := load(t, map[string]string{".tofurc": text})
		if err != nil || len(c.Methods) != 2 || c.Methods[1].Covers(OpenTofuRegistry+"/acme/x") || !c.Methods[1].Covers("example.com/acme/x") {
			t.Errorf("%s gives %+v, %v", text, c, err)
		}
	}
}

func TestTokens(t *testing.T) {
	c, _, err := load(t, map[string]string{
		".tofurc":                            "credentials \"a-b.example.com\" { token = \"beaten\" }\ncredentials_helper \"vault\" { args = [\"x\"] }",
		".terraform.d/credentials.tfrc.json": `{"credentials": {"Login.example.com": {"token": "login"}}}`,
		".terraform.d/plugins/terraform-credentials-vault": "#!/bin/sh\necho \"{\\\"token\\\": \\\"$*\\\"}\"",
	}, "TF_TOKEN_a__b_example_com=variable")
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]string{"a-b.example.com": "variable", "login.example.com": "login", "example.org": "x get example.org"} {
		if got, err := c.Token(t.Context(), host); got != want {
			t.Errorf("%s has the token %q, %v; want %q", host, got, err, want)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for methods, want := range map[string]string{
		`filesystem_mirror {}`:                  "line 2: filesystem_mirror: the argument path",
		`network_mirror { url = "http://x/" }`:  "https:",
		`direct { include = ["*/acme/*"] }`:     "follows a wildcard",
		`pigeon {}`:                             "no such installation method",
		`dev_overrides { "acme/*" = "x" }`:      "not a provider's source",
		"}\nprovider_installation {\ndirect {}": "only one",
		`direct {`:                              ".tofurc: At ",
	} {
		_, _, err := load(t, map[string]string{".tofurc": "provider_installation {\n" + methods + "\n}"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", methods, err, want)
		}
	}
}
