package secrets

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
)

// marker wraps a key by putting bytes before it that no base64 has.
type marker struct{ unwraps *int }

const mark = "\xff\x00"

func (marker) Wrap(_ context.Context, key []byte) ([]byte, error) {
	return append([]byte(mark), key...), nil
}

func (m marker) Unwrap(_ context.Context, wrapped []byte) ([]byte, error) {
	*m.unwraps++
	key, ok := bytes.CutPrefix(wrapped, []byte(mark))
	if !ok {
		return nil, errors.New("not ours")
	}
	return key, nil
}

func newRing() (r *Keyring, unwraps *int) {
	unwraps = new(int)
	return &Keyring{Dial: func(context.Context, string) (Wrapper, error) { return marker{unwraps}, nil }}, unwraps
}

func TestAzuresWrappedKeyIsEncodedTwice(t *testing.T) {
	const url = "azurekeyvault://a.vault.example.test/keys/k"
	ring, _ := newRing()
	key, err := ring.New(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	_, stored := key.Provider.Wrapped()
	outer, _ := base64.StdEncoding.DecodeString(stored)
	inner, err := base64.RawURLEncoding.DecodeString(string(outer))
	if err != nil || !bytes.HasPrefix(inner, []byte(mark)) {
		t.Fatalf("the stored key is %s: %v", stored, err)
	}
	for _, provider := range []*checkpoint.SecretsProvider{key.Provider, checkpoint.Cloud(url, base64.StdEncoding.EncodeToString(inner))} {
		other, unwraps := newRing()
		for range 3 {
			if text, err := other.Decrypter(t.Context())(provider, key.Encrypt("hush")); text != "hush" {
				t.Fatalf("got %q, %v", text, err)
			}
		}
		if *unwraps != 1 {
			t.Errorf("the service was asked %d times", *unwraps)
		}
	}
}
