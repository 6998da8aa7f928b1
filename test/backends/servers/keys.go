package servers

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

// The addresses under which KeyServices answers.
const (
	BaoAddress   = "https://bao.example.test"
	BaoToken     = "bao-token"
	AzureVault   = "https://vault.example.test"
	googleKMS    = "cloudkms.googleapis.com"
	wrappedLabel = "vault:v1:"
)

// KeyServices starts fakes of OpenBao's transit engine, Google Cloud KMS and Azure Key Vault,
// and gives the environment that leads to them.
func KeyServices(t testing.TB) (env []string) {
	return listenAsEveryHost(t, http.HandlerFunc(serveKeys), "h2", "http/1.1")
}

func wrap(key []byte) []byte { return []byte(wrappedLabel + base64.StdEncoding.EncodeToString(key)) }

// unwrap gives nil for what wrap did not make.
func unwrap(wrapped []byte) []byte {
	encoded, ok := bytes.CutPrefix(wrapped, []byte(wrappedLabel))
	key, err := base64.StdEncoding.DecodeString(string(encoded))
	if !ok || err != nil {
		return nil
	}
	return key
}

func serveKeys(w http.ResponseWriter, raw *http.Request) {
	data, err := io.ReadAll(raw.Body)
	if err != nil {
		return
	}
	switch r := (Request{Request: raw, Data: data}); {
	case r.Header.Get("Content-Type") == "application/grpc":
		serveGoogleRPC(w, r)
	case r.Host == googleKMS:
		var question struct{ Plaintext, Ciphertext []byte }
		must(json.Unmarshal(r.Data, &question))
		replyJSON(w, http.StatusOK, Object{"ciphertext": wrap(question.Plaintext), "plaintext": unwrap(question.Ciphertext)})
	case "https://"+r.Host == BaoAddress:
		serveBao(w, r)
	case "https://"+r.Host == AzureVault:
		serveAzureVault(w, r)
	default:
		serveAzureCloud(w, r)
	}
}

// serveGoogleRPC is for OpenTofu, which speaks gRPC. Both requests have their bytes in field 2.
func serveGoogleRPC(w http.ResponseWriter, r Request) {
	const frameHeader = 5
	var given []byte
	for message := r.Data[frameHeader:]; len(message) > 0; {
		number, _, size := protowire.ConsumeField(message)
		if number == 2 {
			given, _ = protowire.ConsumeBytes(message[protowire.SizeTag(number):])
		}
		message = message[size:]
	}
	answer := protowire.AppendBytes(protowire.AppendTag(nil, 2, protowire.BytesType), wrap(given))
	if path.Base(r.URL.Path) == "Decrypt" {
		answer = protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), unwrap(given))
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	reply(w, http.StatusOK, slices.Concat(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(answer))), answer))
}

func serveBao(w http.ResponseWriter, r Request) {
	var question struct {
		Bits       json.Number
		Ciphertext string
	}
	must(json.Unmarshal(r.Data, &question))
	switch {
	case r.Header.Get("X-Vault-Token") != BaoToken:
		replyJSON(w, http.StatusForbidden, Object{"errors": []string{"permission denied"}})
	case strings.HasPrefix(r.URL.Path, "/v1/transit/datakey/plaintext/"):
		bits, err := question.Bits.Int64()
		must(err)
		key := bytes.Repeat([]byte{'k'}, int(bits/8))
		replyJSON(w, http.StatusOK, Object{"data": Object{"plaintext": key, "ciphertext": string(wrap(key))}})
	case strings.HasPrefix(r.URL.Path, "/v1/transit/decrypt/"):
		replyJSON(w, http.StatusOK, Object{"data": Object{"plaintext": unwrap([]byte(question.Ciphertext))}})
	default:
		replyJSON(w, http.StatusNotFound, Object{"errors": []string{"no handler for this route"}})
	}
}

func serveAzureVault(w http.ResponseWriter, r Request) {
	if r.Header.Get("Authorization") == "" {
		w.Header().Set("WWW-Authenticate", `Bearer authorization="https://login.example.test/tenant", resource="https://example.test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	var question struct{ Value string }
	must(json.Unmarshal(r.Data, &question))
	given, err := base64.RawURLEncoding.DecodeString(question.Value)
	must(err)
	answer := wrap(given)
	if path.Base(r.URL.Path) == "decrypt" {
		answer = unwrap(given)
	}
	replyJSON(w, http.StatusOK, Object{"kid": AzureVault + "/keys/state/1", "value": base64.RawURLEncoding.EncodeToString(answer)})
}
