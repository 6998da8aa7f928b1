package inputs_test

import (
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// BenchmarkRefusal gives the time and the peak memory of the whole process for each refusal.
func BenchmarkRefusal(b *testing.B) {
	flotilla := harness.Binary(b, harness.Flotilla)
	for _, e := range excesses(b) {
		b.Run(e.name, func(b *testing.B) {
			p := harness.NewProject(b, e.files)
			// A child's peak starts from that of its parent, so reset ours.
			debug.FreeOSMemory()
			_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // if this fails, the figure is only too high
			var peakKB int64
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), flotilla, e.command)
				cmd.Dir, cmd.Env = p.Dir, p.Env
				if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 {
					b.Fatalf("%v: %.2000s", err, out)
				}
				peakKB = max(peakKB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			b.ReportMetric(float64(peakKB)/1000, "peak-MB")
		})
	}
}
