package plugin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"time"

	"google.golang.org/grpc/credentials"
)

// identity is a certificate made for one plugin, which then serves nobody else.
type identity struct{ certificate tls.Certificate }

func newIdentity() (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"},
		NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &identity{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}}, err
}

func (id *identity) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.certificate.Certificate[0]}))
}

// credentials trusts only the certificate in the plugin's greeting.
func (id *identity) credentials(encoded string) (credentials.TransportCredentials, error) {
	der, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("its certificate is invalid: %w", err)
	}
	server, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("its certificate is invalid: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(server)
	return credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{id.certificate}, RootCAs: roots, ServerName: "localhost", MinVersion: tls.VersionTLS12,
	}), nil
}
