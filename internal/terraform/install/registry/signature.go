package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
)

// authenticate checks that a release's checksum is in its signed list, and
// returns that list as lock file hashes.
func (o origin) authenticate(ctx context.Context, source string, base *url.URL, r release) (hashes []string, trust string, err error) {
	sums, err := o.follow(ctx, base, r.SumsURL)
	if err != nil {
		return nil, "", err
	}
	listed := false
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 2 && len(fields[0]) == 64 {
			hashes = append(hashes, "zh:"+strings.ToLower(fields[0]))
			listed = listed || (strings.TrimPrefix(fields[1], "*") == r.Filename && strings.EqualFold(fields[0], r.Sum))
		}
	}
	if !listed {
		return nil, "", fmt.Errorf("the publisher's list of checksums does not give %q the checksum that the registry does", r.Filename)
	}
	// OpenTofu's registry lacks the keys of many publishers, and says so by giving none.
	if len(r.Keys.GPG) == 0 && strings.HasPrefix(source, cliconfig.OpenTofuRegistry+"/") && !o.enforced("VALIDATION") {
		return hashes, "signature not checked: the registry has no key for it", nil
	}
	signature, err := o.follow(ctx, base, r.SignatureURL)
	if err != nil {
		return nil, "", err
	}
	trust, err = o.checkSignature(r, sums, signature)
	return hashes, trust, err
}

func (o origin) enforced(what string) bool {
	return o.config.Env().Get("OPENTOFU_ENFORCE_GPG_"+what) == "true"
}

func (o origin) follow(ctx context.Context, base *url.URL, link string) ([]byte, error) {
	u, err := resolve(base, link)
	if err != nil {
		return nil, err
	}
	doc, err := o.Get(ctx, u, "")
	return doc.Body, err
}

func (o origin) checkSignature(r release, sums, signature []byte) (trust string, err error) {
	var ring openpgp.EntityList
	for _, key := range r.Keys.GPG {
		// One unreadable key does not stop another from vouching.
		keys, _ := openpgp.ReadArmoredKeyRing(strings.NewReader(key.Armor))
		ring = append(ring, keys...)
	}
	signer, err := openpgp.CheckDetachedSignature(ring, bytes.NewReader(sums), bytes.NewReader(signature), nil)
	expired := errors.Is(err, pgperrors.ErrKeyExpired) || errors.Is(err, pgperrors.ErrSignatureExpired)
	switch {
	case err == nil:
		return "signed, key ID " + signer.PrimaryKey.KeyIdString(), nil
	case expired && signer != nil && !o.enforced("EXPIRATION"):
		// Releases outlive the keys that signed them.
		return "signed, expired key ID " + signer.PrimaryKey.KeyIdString(), nil
	default:
		return "", fmt.Errorf("the list of checksums has no valid signature by a key that the registry gives: %w", err)
	}
}
