package lockfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

const written = header + `
provider "registry.opentofu.org/hashicorp/null" {
  version = "3.3.0"
}

provider "registry.opentofu.org/hashicorp/random" {
  version     = "3.9.0"
  constraints = ">= 3.0.0, ~> 3.1"
  hashes = [
    "h1:LU3WLWFagEEV0x6opZ3OBHYfUTSDXlb9DH/0tgujbPk=",
    "zh:00",
  ]
}
`

func read(t *testing.T, text string) (File, diag.List) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, Name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(dir)
}

func TestAFileIsWrittenAsItWasRead(t *testing.T) {
	for _, text := range []string{written, "\ufeff" + strings.ReplaceAll(written, "\n", "\r\n")} {
		if f, diags := read(t, text); string(f.Bytes()) != written {
			t.Errorf("got %v:\n%s", diags, f.Bytes())
		}
	}
}

func TestFaultsHaveAPlace(t *testing.T) {
	for from, to := range map[string]string{
		"3.3.0": "latest", "hashicorp/null": "hashicorp/random", "registry.opentofu.org/": "", "zh:00": "00", "version ": "release ", "}": "<<<<<<< HEAD",
	} {
		if _, diags := read(t, strings.Replace(written, from, to, 1)); !diags.HasErrors() || diags[0].File != Name || diags[0].Start.Line == 0 {
			t.Errorf("%s for %s gives %v", to, from, diags)
		}
	}
}
