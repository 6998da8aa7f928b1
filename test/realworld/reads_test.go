//go:build realtools

package realworld

import (
	"fmt"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// BenchmarkAWSReads plans 1,000 resources that have no change, with default settings, when each request takes 200 ms.
func BenchmarkAWSReads(b *testing.B) {
	var delay, requests atomic.Int64
	aws := startMoto(b, func(_ url.Values, forward func()) {
		requests.Add(1)
		time.Sleep(time.Duration(delay.Load()))
		forward()
	})
	p := newProject(b, aws.env(), "provider.tf")
	for _, typ := range []string{"aws_iam_group", "aws_iam_user"} {
		p.Write(typ+".tf", fmt.Sprintf("resource %q \"all\" {\ncount = 500\nname = \"n${count.index}\"\n}\n", typ))
	}
	p.Start("apply", "-auto-approve").WaitUpTo(10 * time.Minute).OK()
	delay.Store(int64(200 * time.Millisecond))

	lines := "\n### A plan of 1,000 AWS resources on moto, 200ms a request\n\n| Engine | Time, s | Requests |\n|---|--:|--:|\n"
	for _, engine := range []struct {
		name string
		run  func(...string) harness.Result
	}{{"flotilla", p.Flotilla}, {"tofu", p.Tofu}} {
		requests.Store(0)
		began := time.Now()
		engine.run("plan", "-detailed-exitcode").OK()
		lines += fmt.Sprintf("| %s | %.1f | %d |\n", engine.name, time.Since(began).Seconds(), requests.Load())
	}
	fmt.Println(lines)
}
