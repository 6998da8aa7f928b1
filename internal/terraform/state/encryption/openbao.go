package encryption

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/store/kms"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

type baoKey struct {
	kms.Vault
	length int
}

type baoMeta struct {
	Wrapped        []byte `json:"ciphertext"`
	AssociatedData []byte `json:"associated_data,omitempty"`
}

func baoSchema() *schema.Block {
	return &schema.Block{Attributes: settings.Attributes(
		settings.Of(cty.String, "key_name! address token transit_engine_path associated_data"), settings.Of(cty.Number, "key_length"),
	)}
}

// baoVariables gives a variable's names: OpenBao's client also takes Vault's.
func baoVariables(name string) []string { return []string{"BAO_" + name, "VAULT_" + name} }

func openBao(_ context.Context, a arguments) (provider, error) {
	transport := stored.Transport(a.Values)
	transport.TLSClientConfig = baoTrust(a)
	k := baoKey{length: a.Count("key_length", 32), Vault: kms.Vault{
		Client:         &http.Client{Transport: transport},
		Address:        cmp.Or(a.String("address", baoVariables("ADDR")...), "https://127.0.0.1:8200"),
		Token:          a.String("token", baoVariables("TOKEN")...),
		Namespace:      a.Variable(baoVariables("NAMESPACE")...),
		Engine:         a.String("transit_engine_path"),
		Name:           a.Required("key_name"),
		AssociatedData: a.base64("associated_data"),
	}}
	if k.length != 16 && k.length != 32 && k.length != 64 {
		a.Invalid("key_length", "must be 16, 32 or 64")
	}
	return k, a.Err()
}

// baoTrust reads the variables that say how to reach the server. No argument stands for them.
func baoTrust(a arguments) *tls.Config {
	file := func(name string) []byte { return a.File("BAO_"+name, baoVariables(name)...) }
	trust := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         a.Variable(baoVariables("TLS_SERVER_NAME")...),
		InsecureSkipVerify: a.Bool("BAO_SKIP_VERIFY", false, baoVariables("SKIP_VERIFY")...),
	}
	if authority := file("CACERT"); authority != nil {
		trust.RootCAs = x509.NewCertPool()
		if !trust.RootCAs.AppendCertsFromPEM(authority) {
			a.Invalid("BAO_CACERT", "names a file with no certificate in PEM form")
		}
	}
	if certificate := file("CLIENT_CERT"); certificate != nil {
		pair, err := tls.X509KeyPair(certificate, file("CLIENT_KEY"))
		if err != nil {
			a.Invalid("BAO_CLIENT_CERT", "and BAO_CLIENT_KEY cannot be used: %v", err)
		}
		trust.Certificates = []tls.Certificate{pair}
	}
	return trust
}

func (k baoKey) generate(ctx context.Context) (key, meta []byte, err error) {
	key, wrapped, err := k.Generate(ctx, k.length)
	return withMeta(key, baoMeta{wrapped, k.AssociatedData}, err)
}

func (k baoKey) recover(ctx context.Context, stored []byte) ([]byte, error) {
	var meta baoMeta
	if err := readMeta(stored, &meta); err != nil {
		return nil, err
	}
	k.AssociatedData = meta.AssociatedData
	return k.Unwrap(ctx, meta.Wrapped)
}
