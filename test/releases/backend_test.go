package releases

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/test/backends/servers"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// The folder declared an s3 backend, was given its state with "state push", and then
// applied word=second, which the backend never saw. Only format 1 has such folders.
func TestAStateThatWasPushedBesideItsBackend(t *testing.T) {
	t.Parallel()
	for choice, word := range map[string]string{"flotilla": "second", "backend": "first"} {
		bucket := servers.S3(t).With("key", "app")
		p := unpack(t, "testdata/1/pushed.zip", bucket.Env...)
		bucket.Put("app", []byte(p.Read("as-in-the-backend.json")))
		p.Write("backend.tf", bucket.Block())
		p.Flotilla("init", "-reconfigure", "-force-copy").OK()
		p.Flotilla("apply", "-auto-approve").Exits(1).Says("two states", "terraform_data.kept: differs")
		if string(bucket.Objects()["app"]) != p.Read("as-in-the-backend.json") {
			t.Fatal("the backend was written before the user chose")
		}

		p.Flotilla("state", "choose", choice).OK()
		p.Flotilla("plan", "-detailed-exitcode", "-var=word="+word).OK()
		for name, word := range map[string]string{"flotilla": "second", "backend": "first"} {
			kept, _ := filepath.Glob(filepath.Join(p.Store(), "kept", "*-"+name+".tfstate"))
			if len(kept) != 1 {
				t.Fatalf("want one saved copy of %s's state, have %v", name, kept)
			}
			if text, err := os.ReadFile(kept[0]); err != nil || !strings.Contains(string(text), word) {
				t.Errorf("%s lacks %q; error %v", kept[0], word, err)
			}
		}
	}
}

func TestAStateFileInAPlaceOfItsOwn(t *testing.T) {
	const backend = "-- backend.tf --\nterraform {\n  backend \"local\" { path = \"states/prod.json\" }\n}\n"
	folders(t, "elsewhere", configuration+backend, func(p *harness.Project) {
		p.Flotilla("apply", "-auto-approve").OK()
		p.Flotilla("apply", "-auto-approve", "-var", "word=second").OK()
	}, func(p *harness.Project) {
		p.Flotilla("state", "pull", "-version", "1").OK().Says(`"first"`)
		p.Flotilla("plan", "-var", "word=second", "-detailed-exitcode").OK()
	})
}
