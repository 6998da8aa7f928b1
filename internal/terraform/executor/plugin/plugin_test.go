//go:build unix

package plugin

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	sdk "github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	sdkplugin "github.com/hashicorp/terraform-plugin-sdk/v2/plugin"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

// TestMain lets the test binary serve as a provider of protocol 5 that misbehaves
// as its configuration says.
func TestMain(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") == "" {
		os.Exit(m.Run())
	}
	sdkplugin.Serve(&sdkplugin.ServeOpts{ProviderAddr: "example.com/test/x", ProviderFunc: func() *sdk.Provider {
		return &sdk.Provider{
			Schema: map[string]*sdk.Schema{"do": {Type: sdk.TypeString, Optional: true}},
			ResourcesMap: map[string]*sdk.Resource{"x_y": {Schema: map[string]*sdk.Schema{
				"once":  {Type: sdk.TypeString, Optional: true, WriteOnly: true},
				"older": {Type: sdk.TypeString, Optional: true, Deprecated: "no more"},
			}}},
			ConfigureContextFunc: func(_ context.Context, d *sdk.ResourceData) (any, diag.Diagnostics) {
				do := d.Get("do").(string)
				log.Printf("[DEBUG] the password is %s", "hush")
				log.Printf("[ERROR] the request was\nAuthorization: %s", "hush")
				if do == "exit" {
					os.Exit(3)
				}
				if do == "panic" {
					panic("out of cheese")
				}
				fmt.Println(strings.Repeat("chatter\n", 100_000))
				return nil, diag.Diagnostics{{Severity: diag.Warning, Summary: do}}
			},
		}
	}})
}

func startSelf(t *testing.T, c Command) *Process {
	t.Helper()
	c.Path, c.Type = os.Args[0], "x"
	p, err := Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func configureWith(t *testing.T, p *Process, do string) (*pb.ConfigureProvider_Response, error) {
	t.Helper()
	v := cty.ObjectVal(map[string]cty.Value{"do": cty.StringVal(do)})
	config, err := schema.Encode(v, v.Type())
	if err != nil {
		t.Fatal(err)
	}
	return p.Configure(t.Context(), &pb.ConfigureProvider_Request{Config: &pb.DynamicValue{Msgpack: config.Data}})
}

func TestLargeMessagesAndChatterPass(t *testing.T) {
	for _, mutualTLS := range []bool{false, true} {
		large := strings.Repeat("x", 6<<20)
		answer, err := configureWith(t, startSelf(t, Command{mutualTLS: mutualTLS}), large)
		if err != nil || answer.Diagnostics[0].Summary != large {
			t.Errorf("with TLS %v: %v", mutualTLS, err)
		}
	}
}

func TestProtocol5HasItsOwnFieldNumbers(t *testing.T) {
	catalog, err := startSelf(t, Command{}).Catalog(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	r, err := catalog.Resources.Get("x_y")
	if err != nil {
		t.Fatal(err)
	}
	if once, older := r.Block.Attributes["once"], r.Block.Attributes["older"]; !once.WriteOnly || older.WriteOnly || !older.Deprecated {
		t.Errorf("once: %+v\nolder: %+v", once, older)
	}
}

func TestACrashIsReportedWithItsCauseAndNoLogs(t *testing.T) {
	p := startSelf(t, Command{})
	_, err := configureWith(t, p, "panic")
	if !errors.Is(err, ErrCrashed) || errors.Is(err, ErrNotSent) || !strings.Contains(err.Error(), "panic: out of cheese") || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
	if _, err := configureWith(t, p, ""); p.Alive() || !errors.Is(err, ErrNotSent) {
		t.Errorf("afterwards: alive %v, %v", p.Alive(), err)
	}
}

func TestADeathWithoutAPanicQuotesNoLog(t *testing.T) {
	_, err := configureWith(t, startSelf(t, Command{}), "exit")
	if !errors.Is(err, ErrCrashed) || !strings.Contains(err.Error(), "exit status 3") || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
}

func TestNothingIsLeftBehind(t *testing.T) {
	temp, err := os.MkdirTemp("/tmp", "sockets")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(temp)
	t.Setenv("TMPDIR", temp)
	p := startSelf(t, Command{})
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("%s is still there", left[0].Name())
	}
	p.Close()
	if err := syscall.Kill(p.Pid(), 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the process is still there: %v", err)
	}
}

func TestWhatIsNoProviderIsRefusedWithTheCause(t *testing.T) {
	for script, want := range map[string]string{
		"echo hello; sleep 600":                                 `it printed "hello"`,
		"echo '1|4|unix|/nowhere|grpc'; sleep 600":              "protocol 4",
		"echo '1|6|udp|127.0.0.1:1|grpc'; sleep 600":            "listens on udp",
		"echo '[DEBUG] hush' >&2; printf 'no libc' >&2; exit 7": "(exit status 7). Its last output was:\n\nno libc",
	} {
		path := filepath.Join(t.TempDir(), "provider")
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		if _, err := Start(t.Context(), Command{Path: path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", script, err)
		}
	}
}
