package funcs

import (
	"crypto/md5"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/crypto/ssh"
)

// digests are functions of a string and, with "file" before the name, of a file.
var digests = map[string]func([]byte) string{
	"md5":          digest(md5.New, hex.EncodeToString),
	"sha1":         digest(sha1.New, hex.EncodeToString),
	"sha256":       digest(sha256.New, hex.EncodeToString),
	"sha512":       digest(sha512.New, hex.EncodeToString),
	"base64sha256": digest(sha256.New, toBase64),
	"base64sha512": digest(sha512.New, toBase64),
}

func digest(algorithm func() hash.Hash, encode func([]byte) string) func([]byte) string {
	return func(data []byte) string {
		h := algorithm()
		h.Write(data)
		return encode(h.Sum(nil))
	}
}

func (o Options) newUUID([]cty.Value) (cty.Value, error) {
	id, err := uuid.NewRandomFromReader(o.Random)
	return cty.StringVal(id.String()), err
}

func (o Options) cryptoFunctions() table {
	hashPassword := spec(cty.String, bcryptHash, text("str"))
	hashPassword.VarParam = new(param("cost", cty.Number))
	all := table{
		"bcrypt":     function.New(hashPassword),
		"rsadecrypt": define(cty.String, rsaDecrypt, text("ciphertext"), text("privatekey")),
		"uuid":       define(cty.String, o.newUUID),
		"uuidv5":     define(cty.String, uuidV5, text("namespace"), text("name")),
	}
	for name, sum := range digests {
		all[name] = mapping("str", func(s string) (string, error) { return sum([]byte(s)), nil })
	}
	return all
}

func bcryptHash(args []cty.Value) (cty.Value, error) {
	if len(args) > 2 {
		return cty.NilVal, errors.New("bcrypt() takes no more than two arguments")
	}
	cost := bcrypt.DefaultCost
	if len(args) == 2 {
		if err := gocty.FromCtyValue(args[1], &cost); err != nil {
			return cty.NilVal, function.NewArgError(1, err)
		}
	}
	if cost > MaxBcryptCost {
		return cty.NilVal, function.NewArgErrorf(1, "the cost is above the limit of %d", MaxBcryptCost)
	}
	hashed, err := bcrypt.GenerateFromPassword([]byte(args[0].AsString()), cost)
	return cty.StringVal(string(hashed)), err
}

func rsaDecrypt(args []cty.Value) (cty.Value, error) {
	ciphertext, err := fromBase64(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	parsed, err := ssh.ParseRawPrivateKey([]byte(args[1].AsString()))
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(1, "invalid private key: %s", err)
	}
	key, ok := parsed.(*rsa.PrivateKey)
	if !ok {
		return cty.NilVal, function.NewArgErrorf(1, "the private key is not an RSA key")
	}
	plain, err := rsa.DecryptPKCS1v15(nil, key, ciphertext) //nolint:staticcheck // The language specifies this padding.
	if err != nil {
		return cty.NilVal, fmt.Errorf("failed to decrypt: %w", err)
	}
	return cty.StringVal(string(plain)), nil
}

var uuidNamespaces = map[string]uuid.UUID{
	"dns": uuid.NameSpaceDNS, "url": uuid.NameSpaceURL, "oid": uuid.NameSpaceOID, "x500": uuid.NameSpaceX500,
}

func uuidV5(args []cty.Value) (cty.Value, error) {
	namespace, ok := uuidNamespaces[args[0].AsString()]
	if !ok {
		var err error
		if namespace, err = uuid.Parse(args[0].AsString()); err != nil {
			return cty.NilVal, function.NewArgErrorf(0, `the namespace must be "dns", "url", "oid", "x500" or a UUID`)
		}
	}
	return cty.StringVal(uuid.NewSHA1(namespace, []byte(args[1].AsString())).String()), nil
}
