//go:build realtools

package report

import (
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const hostile = `</script><img src=x onerror="document.title='run over'">`

// probe uses the page as a person would, and writes down what it finds.
const probe = `<script type="module">
const say = (text) => document.body.append("[" + text + "]");
const detail = () => document.getElementById("detail").textContent;
const canvas = document.getElementById("timeline");
say(detail());
document.querySelector("input[value=parent]").click();
say(detail());
const filter = document.getElementById("filter");
filter.value = "<IMG";
filter.dispatchEvent(new Event("input"));
const box = canvas.getBoundingClientRect(), x = box.width - 14, y = 52;
say("colour " + canvas.getContext("2d").getImageData(x, y, 1, 1).data.join());
canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: box.left + x, clientY: box.top + y }));
say(detail());
say(document.images.length + " images, title " + document.title + ", " + (document.querySelectorAll("*").length < 500 ? "few" : "many") + " elements");
</script>`

func TestThePageInChromium(t *testing.T) {
	var attempts []attempt
	for i := range 9999 {
		attempts = append(attempts, attempt{name: fmt.Sprintf("vm[%d]", i), limit: fmt.Sprint("vapp ", i%50), permitted: i / 50, start: i / 50, end: i/50 + 1})
	}
	attempts = append(attempts, attempt{name: hostile, limit: "vapp " + hostile, permitted: 200, start: 200, end: 210})
	var page strings.Builder
	if err := analyse(0, attempts...).WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(file, []byte(page.String()+probe), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + t.TempDir(), "--window-size=1200,900", "--dump-dom", "file://" + file,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	dom, err := exec.CommandContext(t.Context(), "chromium", args...).Output()
	if err != nil {
		t.Fatalf("chromium, which `make tools` installs: %v", err)
	}
	found := html.UnescapeString(string(dom[strings.LastIndex(string(dom), "</script>"):]))
	for _, want := range []string{
		"[10000 calls in 3 groups.", "[10000 calls in 51 groups.", "[colour 23,63,110,255]",
		"[create " + hostile + " on worker-0: worked 10 s; waited 200 s for a permit", "[0 images, title Flotilla run run, few elements]",
	} {
		if !strings.Contains(found, want) {
			t.Errorf("want %s in:\n%s", want, found)
		}
	}
}
