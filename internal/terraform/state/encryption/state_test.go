package encryption

import (
	"errors"
	"strings"
	"testing"
)

func TestADamagedFileIsNotBlamedOnTheKeys(t *testing.T) {
	for text, want := range map[string]string{
		`{"serial": "1", "encrypted_data": "AA==", "encryption_version": "v0"}`: "serial",
		`{"serial": 1, "encrypted_data": "A?", "encryption_version": "v0"}`:     "base64",
		`{"serial": 1, "encrypted_data": "AA==", "encryption_version": ""}`:     "no encryption_version",
		`{"serial": 1, "encryption_version": "v0", "encrypted_data": "AA`:       "cut off",
	} {
		var none *Cipher
		if _, err := none.Parse("state", []byte(text)); err == nil || errors.Is(err, ErrKeys) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}
