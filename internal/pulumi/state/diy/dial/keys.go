package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"golang.org/x/oauth2"

	"github.com/flotilla-iac/flotilla/internal/store/kms"
)

var keyServices = map[string]func(ctx context.Context, name string, q *query, env Env) (kms.Key, error){
	"awskms": awsKey, "gcpkms": googleKey, "azurekeyvault": azureKey, "hashivault": vaultKey,
}

// Key signs in to the service of a secrets provider's URL.
func Key(ctx context.Context, address string, env Env) (kms.Key, error) {
	if override := env.Getenv("PULUMI_CLOUD_SECRET_OVERRIDE"); override != "" && override != address {
		return nil, errors.New("PULUMI_CLOUD_SECRET_OVERRIDE is not supported; `flotilla stack change-secrets-provider` moves a stack to another key")
	}
	key, err := findKey(ctx, address, env)
	if err != nil {
		return nil, fmt.Errorf("the secrets provider %s cannot be used: %w", address, err)
	}
	return key, nil
}

func findKey(ctx context.Context, address string, env Env) (kms.Key, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	values, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, err
	}
	open := keyServices[u.Scheme]
	if open == nil {
		return nil, errors.New("the URL names no key service")
	}
	// An ARN, which is no host's name, follows a third slash.
	name := strings.TrimPrefix(path.Join(u.Host, u.Path), "/")
	if name == "" {
		return nil, errors.New("the URL names no key")
	}
	return open(ctx, name, &query{values: values}, env)
}

func awsKey(ctx context.Context, name string, q *query, _ Env) (kms.Key, error) {
	key := kms.AWS{ID: name, Context: map[string]string{}}
	for parameter := range q.values {
		if entry, ok := strings.CutPrefix(parameter, "context_"); ok {
			key.Context[entry] = q.text(parameter)
		}
	}
	endpoint := q.text("endpoint")
	q.on("hostname_immutable") // No call of KMS changes the host's name.
	var err error
	if key.Config, err = signInToAWS(ctx, q); err != nil {
		return nil, err
	}
	if endpoint != "" {
		key.Config.BaseEndpoint = &endpoint
	}
	return key, nil
}

func googleKey(ctx context.Context, name string, q *query, env Env) (kms.Key, error) {
	data, err := base64.URLEncoding.DecodeString(q.text("additional_authenticated_data"))
	if err != nil {
		return nil, errors.New(`the URL's parameter "additional_authenticated_data" must be in base64`)
	}
	if err := q.check(); err != nil {
		return nil, err
	}
	tokens, err := googleTokens(ctx, env, kms.GoogleScope)
	if err != nil {
		return nil, err
	}
	return kms.Google{Client: oauth2.NewClient(ctx, tokens), Name: name, AuthenticatedData: data}, nil
}

var azureKeyName = regexp.MustCompile(`^([^/]+\.vault\.[^/]+)/keys/([^/]+)(?:/([^/]+))?$`)

func azureKey(_ context.Context, name string, q *query, _ Env) (kms.Key, error) {
	parts := azureKeyName.FindStringSubmatch(name)
	if parts == nil {
		return nil, errors.New("the URL must have the form azurekeyvault://NAME.vault.azure.net/keys/KEY[/VERSION]")
	}
	key := kms.Azure{Vault: "https://" + parts[1], Name: parts[2], Version: parts[3], Algorithm: q.text("algorithm")}
	err := q.check()
	if err == nil {
		key.Credential, err = azidentity.NewDefaultAzureCredential(nil)
	}
	return key, err
}

func vaultKey(_ context.Context, name string, q *query, env Env) (kms.Key, error) {
	key := kms.Vault{
		Name:      name,
		Engine:    q.text("engine"),
		Address:   cmp.Or(env.Getenv("VAULT_SERVER_URL"), env.Getenv("VAULT_ADDR")),
		Token:     cmp.Or(env.Getenv("VAULT_SERVER_TOKEN"), env.Getenv("VAULT_TOKEN")),
		Namespace: env.Getenv("VAULT_NAMESPACE"),
	}
	if err := q.check(); err != nil {
		return nil, err
	}
	if key.Address == "" {
		return nil, errors.New("neither VAULT_SERVER_URL nor VAULT_ADDR is set")
	}
	trust, err := vaultTrust(env)
	if err != nil {
		return nil, err
	}
	connections := transport()
	connections.TLSClientConfig = trust
	key.Client = &http.Client{Transport: connections}
	return key, nil
}

// vaultTrust reads the variables with which Vault's own client decides whom to believe.
func vaultTrust(env Env) (*tls.Config, error) {
	skip, err := strconv.ParseBool(cmp.Or(env.Getenv("VAULT_SKIP_VERIFY"), "false"))
	if err != nil {
		return nil, errors.New("VAULT_SKIP_VERIFY must be true or false")
	}
	trust := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: env.Getenv("VAULT_TLS_SERVER_NAME"), InsecureSkipVerify: skip}
	if certificate := env.Getenv("VAULT_CLIENT_CERT"); certificate != "" {
		pair, err := tls.LoadX509KeyPair(certificate, env.Getenv("VAULT_CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("VAULT_CLIENT_CERT and VAULT_CLIENT_KEY: %w", err)
		}
		trust.Certificates = []tls.Certificate{pair}
	}
	variable, authorities, err := vaultAuthorities(env)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	if variable == "" {
		return trust, nil
	}
	trust.RootCAs = x509.NewCertPool()
	if !trust.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s gives no certificate in PEM form", variable)
	}
	return trust, nil
}

// vaultAuthorities returns the first of three variables that is set, with the certificates that it gives.
func vaultAuthorities(env Env) (variable string, certificates []byte, err error) {
	if file := env.Getenv("VAULT_CACERT"); file != "" {
		certificates, err = os.ReadFile(file)
		return "VAULT_CACERT", certificates, err
	}
	if text := env.Getenv("VAULT_CACERT_BYTES"); text != "" {
		return "VAULT_CACERT_BYTES", []byte(text), nil
	}
	dir := env.Getenv("VAULT_CAPATH")
	if dir == "" {
		return "", nil, nil
	}
	err = filepath.WalkDir(dir, func(file string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(file)
		certificates = fmt.Appendf(certificates, "%s\n", data)
		return err
	})
	return "VAULT_CAPATH", certificates, err
}
