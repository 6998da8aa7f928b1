package connect

import (
	"slices"
	"strings"
	"testing"
)

// The addresses here are only judged, never dialled.
func TestOnlyLoopbackGoesWithoutTLSAndCredentials(t *testing.T) {
	for _, c := range []struct {
		addresses         string
		insecure, allowed bool
	}{
		{"nats://127.0.0.1:4222, localhost:4222,[::1]:4222", false, true},
		{"127.0.0.1:4222,fleet.invalid:4222", false, false},
		{"localhost.invalid", false, false},
		{"tls://fleet.invalid", false, false},
		{"nats://user:hunter2@fleet.invalid", false, false},
		{"tls://user:hunter2@fleet.invalid", false, true},
		{"fleet.invalid", true, true},
		{"nats://user:hunter2@", true, false},
	} {
		a, err := (&Server{name: "nats", Addresses: c.addresses}).access("nats", "tls", c.insecure)
		if (err == nil) != c.allowed {
			t.Errorf("%s: got %v", c.addresses, err)
		}
		if shown := strings.Join(a.urls, ""); strings.Contains(shown, "hunter2") || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: the password would be shown", c.addresses)
		}
	}
}

func TestChildrenGetNoFleetCredentials(t *testing.T) {
	got := WithoutCredentials([]string{"FLOTILLA_NATS_URL=x", "AWS_PROFILE=p", "FLOTILLA_STATE_KEY_FILE=k", "FLOTILLA_ETCD_PASSWORD=s"})
	if !slices.Equal(got, []string{"AWS_PROFILE=p"}) {
		t.Errorf("got %v", got)
	}
}
