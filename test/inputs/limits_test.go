package inputs_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// excess is a project beyond some limit, and what the refusal must say.
type excess struct {
	name, files string
	command     string
	says        []string
}

func excesses(t testing.TB) []excess {
	brackets := strings.Repeat("[", 1_000_000) + strings.Repeat("]", 1_000_000)
	const resource = "resource \"terraform_data\" \"r\" {}\n"
	deep := func(file string) []string { return []string{file, "too deep"} }
	modules := serveArchives(t)
	return []excess{
		{"brackets in a configuration", "locals { a = " + brackets + " }", "plan", deep("main.tf line 1")},
		{"brackets in JSON", "-- a.tf.json --\n" + `{"locals": {"a": ` + brackets + "}}", "plan", deep("a.tf.json line 1")},
		{"brackets in variables", "variable \"v\" {}\n-- terraform.tfvars --\nv = " + brackets, "plan", deep("terraform.tfvars line 1")},
		{"brackets in the policy", resource + "-- flotilla.hcl --\nstack = " + brackets, "plan", deep("flotilla.hcl line 1")},
		{"brackets in state", resource + "-- terraform.tfstate --\n" + `{"version": 4, "outputs": ` + brackets + "}", "plan", deep("terraform.tfstate")},
		{"brackets in data", "locals { a = jsondecode(file(\"data\")) }\n-- data --\n" + brackets, "plan", deep("main.tf line 1")},
		{"count", `resource "terraform_data" "r" { count = 1e9 }`, "plan", []string{"main.tf line 1", "limit"}},
		{"count of modules", "module \"m\" {\nsource = \"./m\"\ncount = 1e9\n}\n-- m/main.tf --\n" + resource, "plan", []string{"main.tf line 3", "limit"}},
		{
			"count within count", "module \"m\" {\nsource = \"./m\"\ncount = 10000\n}\n-- m/main.tf --\n" + `resource "terraform_data" "r" { count = 100000 }`,
			"plan", []string{"m/main.tf line 1", "limit"},
		},
		{"module that sources itself", `module "m" { source = "./" }`, "init", []string{"main.tf line 1", "calls itself"}},
		{"archive that sources itself", moduleFrom(modules + "/self.zip"), "init", []string{"calls itself"}},
		{"archive that escapes", moduleFrom(modules + "/escape.zip"), "init", []string{"main.tf line 1", "../escaped"}},
		{"archive without end", moduleFrom(modules + "/endless.tar.gz"), "init", []string{"main.tf line 1", "limit"}},
	}
}

func moduleFrom(url string) string { return fmt.Sprintf("module \"m\" { source = %q }\n", url) }

func zipOf(name, content string) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	w, err := archive.Create(name)
	if err == nil {
		_, err = w.Write([]byte(content))
	}
	err = errors.Join(err, archive.Close())
	return out.Bytes(), err
}

// endlessArchive announces a terabyte, and holds the first 16 GiB of it in 17 MB.
func endlessArchive() ([]byte, error) {
	var head, zeros bytes.Buffer
	first, rest := gzip.NewWriter(&head), gzip.NewWriter(&zeros)
	_, err := rest.Write(make([]byte, 1<<20))
	err = errors.Join(err, tar.NewWriter(first).WriteHeader(&tar.Header{Name: "main.tf", Mode: 0o644, Size: 1 << 40}), first.Close(), rest.Close())
	return append(head.Bytes(), bytes.Repeat(zeros.Bytes(), 16<<10)...), err
}

func serveArchives(t testing.TB) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var data []byte
		var err error
		switch r.URL.Path {
		case "/self.zip":
			data, err = zipOf("main.tf", moduleFrom("http://"+r.Host+r.URL.Path))
		case "/escape.zip":
			data, err = zipOf("../../../../escaped", "x")
		default:
			data, err = endlessArchive()
		}
		if err != nil {
			t.Error(err)
		}
		_, _ = w.Write(data) // the client may refuse before the end
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// maxScreen is far less than any of the inputs here, which must not be echoed.
const maxScreen = 20_000

func TestLimitsGiveAClearRefusal(t *testing.T) {
	for _, e := range excesses(t) {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, e.files)
			result := p.Flotilla(e.command)
			if size := len(result.String()); size > maxScreen {
				t.Fatalf("%d bytes on screen: %.2000s", size, result)
			}
			result.Exits(1).Says(e.says...)
			if p.Exists("escaped") || p.Exists("../escaped") {
				t.Error("an archive wrote outside its folder")
			}
		})
	}
}

func TestDeepestValueSurvivesState(t *testing.T) {
	t.Parallel()
	value := strings.Repeat("{a = ", 250) + "1" + strings.Repeat("}", 250)
	p := harness.NewProject(t, `resource "terraform_data" "r" { input = `+value+" }\n"+`output "o" { value = terraform_data.r.output }`)
	p.Flotilla("apply", "-auto-approve").OK()
	adopted := harness.NewProject(t, p.Read("main.tf"))
	adopted.Write("terraform.tfstate", p.Read("terraform.tfstate"))
	adopted.Flotilla("plan", "-detailed-exitcode").OK()
}

const largeAttribute = `
resource "terraform_data" "r" { input = file("large") }
output "o" { value = terraform_data.r.output }
`

func TestLargeAttribute(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, largeAttribute)
	large := strings.Repeat("0123456789", 2_000_000)
	p.Write("large", large)
	short := func(code int, args ...string) {
		t.Helper()
		if result := p.Flotilla(args...); result.Code != code || len(result.String()) > len(large)/100 {
			t.Fatalf("exit %d, and %d bytes on screen: %.2000s", result.Code, len(result.String()), result)
		}
	}
	short(0, "apply", "-auto-approve")
	if p.Flotilla("output", "-raw", "o").Stdout != large {
		t.Error("the output is not the file")
	}
	short(0, "plan", "-detailed-exitcode")
	p.Write("large", strings.Repeat("a line of twenty ..\n", 1_000_000))
	short(2, "plan", "-detailed-exitcode")
}
