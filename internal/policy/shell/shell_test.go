package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// describe gives the shell of a user whose home holds some files, each with its own name as content.
func describe(t *testing.T, environ string, patterns []string, files ...string) engine.Shell {
	t.Helper()
	disk := userfiles.Disk{Dir: t.TempDir(), Home: t.TempDir()}
	for _, name := range files {
		must(t, os.MkdirAll(filepath.Dir(disk.Path(name)), 0o700))
		must(t, os.WriteFile(disk.Path(name), []byte(name), 0o600))
	}
	user, err := Describe(strings.Fields(environ), disk, map[string][]string{"p": patterns})
	must(t, err)
	return user
}

func TestWhatIsRefused(t *testing.T) {
	for _, c := range []struct {
		kind, provider, environ, login, env string
		// names is what the refusal must name, or empty if there is to be none.
		names string
	}{
		{provider: "aws", environ: "AWS_PROFILE=x", names: "AWS_PROFILE"},
		{provider: "awscc", environ: "AWS_REGION=x", names: "AWS_REGION"},
		{provider: "aws", environ: "AWS_PROFILE= AWS_PAGER=less AWS_EC2_METADATA_DISABLED=true ARM_CLIENT_ID=x"},
		{provider: "aws", environ: "AWS_REGION=x AWS_ACCESS_KEY_ID=x", env: "AWS_REGION", names: "AWS_ACCESS_KEY_ID"},
		{provider: "aws", login: "~/.aws/credentials", names: "~/.aws/credentials"},
		{provider: "aws", environ: "AWS_PROFILE=x", login: "~/.aws/config", env: "AWS_*", names: "~/.aws/config"},
		{provider: "aws", environ: "AWS_ACCESS_KEY_ID=x", login: "~/.aws/config", env: "AWS_*"},
		{provider: "azurerm", environ: "ARM_SUBSCRIPTION_ID=x", names: "ARM_SUBSCRIPTION_ID"},
		{provider: "gcp", environ: "GOOGLE_PROJECT=x", names: "GOOGLE_PROJECT"},
		{provider: "helm", environ: "KUBECONFIG=x", names: "KUBECONFIG"},
		{provider: "kubernetes", login: "~/.kube/config"},
		{kind: "pulumi", provider: "kubernetes", login: "~/.kube/config", names: "~/.kube/config"},
		{provider: "vcd", environ: "VCD_URL=x", names: "VCD_URL"},
		{provider: "acme-cloud", environ: "ACME_CLOUD_TOKEN=x", names: "ACME_CLOUD_TOKEN"},
		{provider: "github", environ: "GITHUB_SHA=x GITHUB_ACTIONS=true"},
		{provider: "time", environ: "TIME_STYLE=iso"},
	} {
		rule, p := Rule{Env: strings.Fields(c.env)}, &engine.Provider{Name: "p", Kind: c.kind, Type: c.provider}
		user := describe(t, c.environ, rule.Env, strings.Fields(c.login)...)
		refusal := Check(p, rule, user)
		if refusal.HasErrors() != (c.names != "") || c.names != "" && !strings.Contains(refusal[0].Detail, c.names) {
			t.Errorf("%+v gives %v", c, refusal)
		}
		rule.OwnIdentity = true
		if refusal := Check(p, rule, user); len(refusal) > 0 {
			t.Errorf("%+v with a pool gives %v", c, refusal)
		}
	}
}

func TestAGrantTakesThePlaceOfTheWorkersOwnLogin(t *testing.T) {
	worker := []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=theirs", "AWS_SESSION_TOKEN=theirs", "PATH=/bin"}
	p := &engine.Provider{Name: "p", Type: "aws"}
	rule := Rule{Env: []string{"AWS_REGION"}}
	user := describe(t, "AWS_REGION=mine OTHER=mine", rule.Env)
	for ownIdentity, want := range map[bool][]string{
		false: {"AWS_EC2_METADATA_DISABLED=true", "PATH=/bin", "AWS_REGION=mine"},
		true:  {"AWS_EC2_METADATA_DISABLED=true", "AWS_SESSION_TOKEN=theirs", "PATH=/bin", "AWS_REGION=mine"},
	} {
		rule.OwnIdentity = ownIdentity
		if got, err := GrantFor(p, rule, user).Apply(worker, t.TempDir()); err != nil || !slices.Equal(got, want) {
			t.Errorf("with a pool %v: got %v, want %v; error %v", ownIdentity, got, want, err)
		}
	}
}

func TestFilesOfCredentialsTravelWithTheirVariable(t *testing.T) {
	rule := Rule{Env: []string{"KUBECONFIG"}}
	list := strings.Join([]string{"~/a", "missing", "b"}, string(filepath.ListSeparator))
	user := describe(t, "KUBECONFIG="+list, rule.Env, "~/a", "b")
	environ, err := GrantFor(&engine.Provider{Name: "p"}, rule, user).Apply([]string{"KUBECONFIG=theirs"}, t.TempDir())
	must(t, err)
	var contents []string
	for _, file := range filepath.SplitList(strings.TrimPrefix(environ[0], "KUBECONFIG=")) {
		content, err := os.ReadFile(file)
		must(t, err)
		contents = append(contents, string(content))
	}
	if len(environ) != 1 || !slices.Equal(contents, []string{"~/a", "", "b"}) {
		t.Errorf("the provider gets %v, which hold %q", environ, contents)
	}
}
