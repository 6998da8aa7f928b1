package credentials

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"time"
)

const (
	day           = 24 * time.Hour
	authorityLife = 3650 * day
	leafLife      = 730 * day
	// renewal is how long before its end Generate replaces a certificate.
	renewal = 90 * day
)

var loopback = []string{"localhost", "127.0.0.1", "::1"}

type authority struct {
	pair tls.Certificate
	pem  []byte
}

func (d Dir) load(holder string) (tls.Certificate, error) {
	return tls.LoadX509KeyPair(d.Path(holder, CertFile), d.Path(holder, KeyFile))
}

func (d Dir) authority() (a authority, err error) {
	if _, err = os.Stat(d.Path(authorityHolder, CertFile)); errors.Is(err, fs.ErrNotExist) {
		err = d.sign(authorityHolder, &x509.Certificate{
			Subject: pkix.Name{CommonName: "Flotilla fleet authority"}, NotAfter: time.Now().Add(authorityLife),
			KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		}, nil, nil)
	}
	if err == nil {
		a.pair, err = d.load(authorityHolder)
	}
	if err != nil {
		return a, fmt.Errorf("the certificate authority: %w", err)
	}
	a.pem = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.pair.Leaf.Raw})
	return a, nil
}

// issue gives a holder a certificate in its own name, which etcd takes for the
// user's. One with hosts is a server's; a renewal keeps the hosts it had.
func (a authority) issue(d Dir, holder string, hosts []string) error {
	if err := d.write(holder, CAFile, a.pem); err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: holder}, NotAfter: time.Now().Add(leafLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if len(hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if old, err := d.load(holder); err == nil {
		hosts = slices.DeleteFunc(hosts, func(host string) bool { return old.Leaf.VerifyHostname(host) == nil })
		if len(hosts) == 0 && time.Until(old.Leaf.NotAfter) > renewal && old.Leaf.CheckSignatureFrom(a.pair.Leaf) == nil {
			return nil
		}
		template.DNSNames, template.IPAddresses = old.Leaf.DNSNames, old.Leaf.IPAddresses
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return d.sign(holder, template, a.pair.Leaf, a.pair.PrivateKey)
}

// sign writes a new key and its certificate, which signs itself if there is no parent.
func (d Dir) sign(holder string, template, parent *x509.Certificate, parentKey crypto.PrivateKey) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	// Allow for clocks that are behind.
	template.NotBefore = time.Now().Add(-day)
	cert, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := d.write(holder, KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})); err != nil {
		return err
	}
	return d.write(holder, CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))
}

// TLS returns a client's configuration for a holder, with its certificate if it has one.
func (d Dir) TLS(holder string) (*tls.Config, error) {
	ca, err := os.ReadFile(d.Path(holder, CAFile))
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AppendCertsFromPEM(ca)
	pair, err := d.load(holder)
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	config.Certificates = []tls.Certificate{pair}
	return config, err
}
