package plugin

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

func TestUserLogKeepsTheLinesOfItsLevel(t *testing.T) {
	const stderr = `{"@level":"trace","@message":"too fine"}
{"@level":"info","@message":"signed in","@timestamp":"then","account":12345678901234567890}
2026/01/02 03:04:05 [DEBUG] request:
Authorization: of a debug line
2026/01/02 03:04:05 [WARN] slow:
of a warning
[DEBUG] again
panic: boom
`
	var got strings.Builder
	wanted := &engine.ProviderLog{LogWish: engine.LogWish{Level: "info"}, Write: func(lines []byte) { got.Write(lines) }}
	log := Command{Path: "/somewhere/p", Log: wanted}.userLog()
	for piece := range slices.Chunk([]byte(stderr), 7) {
		if _, err := log.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	const want = `[INFO]  provider.p: signed in: timestamp=then account=12345678901234567890
[WARN]  provider.p: 2026/01/02 03:04:05 [WARN] slow:
[WARN]  provider.p: of a warning
[ERROR] provider.p: panic: boom
`
	if untimed := regexp.MustCompile(`(?m)^\S+ `).ReplaceAllString(got.String(), ""); untimed != want {
		t.Errorf("the log is\n%swant\n%s", untimed, want)
	}
}

func TestOnlyLevelsReachAWorker(t *testing.T) {
	got := LevelVariables([]string{
		"TF_LOG=JSON", "TF_LOG_PATH=debug", "TF_LOG_SDK_PROTO_DATA_DIR=trace", "TF_LOG_PROVIDER_AWS=warn", "TF_LOG_X=secret", "LD_PRELOAD=info",
	})
	if want := []string{"TF_LOG=JSON", "TF_LOG_PROVIDER_AWS=warn"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
