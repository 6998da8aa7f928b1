package kms

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
)

// GoogleScope is the OAuth scope that a client for Google needs.
const GoogleScope = "https://www.googleapis.com/auth/cloudkms"

// Google is a key in Google Cloud KMS.
type Google struct {
	// Client adds the user's token to each request.
	Client *http.Client
	// Endpoint is Google's own if it is empty.
	Endpoint string
	// Name is "projects/P/locations/L/keyRings/R/cryptoKeys/K".
	Name string
	// AuthenticatedData must be the same for Unwrap as for Wrap.
	AuthenticatedData []byte
}

type googleMessage struct {
	Plaintext         []byte `json:"plaintext,omitempty"`
	Ciphertext        []byte `json:"ciphertext,omitempty"`
	AuthenticatedData []byte `json:"additionalAuthenticatedData,omitempty"`
}

// Wrap implements Key.
func (k Google) Wrap(ctx context.Context, dataKey []byte) ([]byte, error) {
	answer, err := k.call(ctx, "encrypt", googleMessage{Plaintext: dataKey})
	return got(k.String(), answer.Ciphertext, err)
}

// Unwrap implements Key.
func (k Google) Unwrap(ctx context.Context, wrapped []byte) ([]byte, error) {
	answer, err := k.call(ctx, "decrypt", googleMessage{Ciphertext: wrapped})
	return got(k.String(), answer.Plaintext, err)
}

func (k Google) String() string { return "the Google Cloud KMS key " + k.Name }

func (k Google) call(ctx context.Context, verb string, question googleMessage) (answer googleMessage, err error) {
	question.AuthenticatedData = k.AuthenticatedData
	path := url.URL{Path: "/v1/" + k.Name + ":" + verb}
	address := cmp.Or(k.Endpoint, "https://cloudkms.googleapis.com") + path.EscapedPath()
	err = post(ctx, k.Client, address, nil, question, &answer)
	return answer, err
}
