package checkpoint

import "github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"

// CloudType is the type of a secrets provider whose key a cloud's key service has wrapped.
const CloudType = "cloud"

// Cloud returns such a provider. The wrapped key is in base64.
func Cloud(url, wrappedKey string) *SecretsProvider {
	return &SecretsProvider{Type: CloudType, State: value.Map{"url": url, "encryptedkey": wrappedKey}}
}

// Wrapped is the inverse of Cloud. It returns "" for any other provider and for nil.
func (p *SecretsProvider) Wrapped() (url, wrappedKey string) {
	if p == nil || p.Type != CloudType {
		return "", ""
	}
	return value.Text(p.State, "url"), value.Text(p.State, "encryptedkey")
}
