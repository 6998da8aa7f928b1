package pulumi

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// tree is a chain of components with leaves at its end. If renamed, each has a
// new type, and the old one comes last among its aliases.
func tree(depth, aliases, leaves int, renamed bool) string {
	var b strings.Builder
	parent := ""
	for level := range depth {
		fmt.Fprintf(&b, "group g%d %s", level, parent)
		if parent = fmt.Sprint("+parent=g", level); renamed {
			b.WriteString(" Renamed +wasTyped=")
			for i := range aliases - 1 {
				fmt.Fprintf(&b, "my:index:Former%d,", i)
			}
			b.WriteString("my:index:Group")
		}
		b.WriteString("\n")
	}
	for i := range leaves {
		fmt.Fprintf(&b, "thing leaf%d %s\n", i, parent)
	}
	return b.String()
}

func TestRenamingEveryAncestorChangesNothing(t *testing.T) {
	s := start(t, tree(16, 30, 1000, false))
	s.up("--skip-preview").OK()
	made := len(s.effects())
	s.with(tree(16, 30, 1000, true)).up("--skip-preview", "--expect-no-changes").OK().Says("1017 unchanged")
	if got := len(s.effects()); got != made {
		t.Errorf("the rename made %d calls with an effect", (got-made)/2)
	}
	s.Flotilla("state", "list").OK().Says("GroupRenamed$toy:index:Thing::leaf999").Omits("my:index:Group$")
}

// BenchmarkRename reports the time and the peak memory of the whole embedded engine.
func BenchmarkRename(b *testing.B) {
	for _, size := range [][2]int{{16, 30}, {32, 30}, {16, 60}} {
		b.Run(fmt.Sprintf("depth=%d/aliases=%d", size[0], size[1]), func(b *testing.B) {
			peak := 0
			for b.Loop() {
				b.StopTimer()
				s := newStack(b, newCloud(b))
				s.with(tree(size[0], size[1], 1000, false)).up("--skip-preview").OK()
				b.StartTimer()
				up := s.with(tree(size[0], size[1], 1000, true)).Start("up", "--yes", "--expect-no-changes")
				for ; !up.Exited(); time.Sleep(5 * time.Millisecond) {
					peak = max(peak, peakKiB(up.PID()))
				}
				up.Wait().OK()
			}
			b.ReportMetric(float64(peak)*1024/1e6, "peak-MB")
		})
	}
}

func peakKiB(pid int) (n int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &n) // A process that has ended has no figure.
	return n
}
