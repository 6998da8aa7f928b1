package project

import (
	"fmt"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/secrets"
)

// ProviderName returns the file's secretsprovider. It may name a key service before it has a key.
func (s *StackFile) ProviderName() string { return s.text("secretsprovider") }

// Provider returns what the file's secrets are encrypted under, or nil if it has no key.
func (s *StackFile) Provider() *checkpoint.SecretsProvider {
	if name := s.ProviderName(); !secrets.IsPassphrase(name) {
		if key := s.text("encryptedkey"); key != "" {
			return checkpoint.Cloud(name, key)
		}
		return nil
	}
	if salt := s.text("encryptionsalt"); salt != "" {
		return checkpoint.Passphrase(salt)
	}
	return nil
}

// SetProvider records a provider in place of the file's own. It encrypts nothing again.
func (s *StackFile) SetProvider(provider *checkpoint.SecretsProvider) {
	url, key := provider.Wrapped()
	for _, entry := range [][2]string{{"secretsprovider", url}, {"encryptedkey", key}, {"encryptionsalt", provider.Salt()}} {
		node := Node(entry[1], nil)
		if entry[1] == "" {
			node = nil
		}
		_ = set(s.root(), value.Path{entry[0]}, node) // The top of the file is a mapping.
	}
}

// Reencrypt puts every secret of the file under another key.
func (s *StackFile) Reencrypt(decrypt Decrypter, key *secrets.Key) error {
	if err := reencrypt(s.root(), decrypt, key); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(s.Path), err)
	}
	s.SetProvider(key.Provider)
	return nil
}

// reencrypt follows no alias, and so meets each secret once: where its anchor is.
func reencrypt(node *yaml.Node, decrypt Decrypter, key *secrets.Key) error {
	if isSecure(node) {
		secure := field(node, "secure")
		text, err := decrypt(secure.Value)
		if err != nil {
			return fmt.Errorf("line %d: %w", secure.Line, err)
		}
		node.Content[1] = Node(key.Encrypt(text), nil)
		return nil
	}
	for _, part := range node.Content {
		if err := reencrypt(part, decrypt, key); err != nil {
			return err
		}
	}
	return nil
}
