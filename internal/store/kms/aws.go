package kms

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
)

// AWS is a key in AWS KMS.
type AWS struct {
	Config aws.Config
	// ID is the key's id, alias or ARN. Without one, Unwrap uses whichever key did the wrapping.
	ID string
	// Context is the encryption context, which must be the same for Unwrap as for Wrap.
	Context map[string]string
}

// Wrap implements Key.
func (k AWS) Wrap(ctx context.Context, dataKey []byte) ([]byte, error) {
	out, err := kms.NewFromConfig(k.Config).Encrypt(ctx, &kms.EncryptInput{KeyId: &k.ID, Plaintext: dataKey, EncryptionContext: k.Context})
	if err != nil {
		return nil, k.failed(err)
	}
	return out.CiphertextBlob, nil
}

// Generate has the service make a data key, such as "AES_256". IAM allows that apart from Wrap.
func (k AWS) Generate(ctx context.Context, spec string) (dataKey, wrapped []byte, err error) {
	in := &kms.GenerateDataKeyInput{KeyId: &k.ID, KeySpec: types.DataKeySpec(spec), EncryptionContext: k.Context}
	out, err := kms.NewFromConfig(k.Config).GenerateDataKey(ctx, in)
	if err != nil {
		return nil, nil, k.failed(err)
	}
	return out.Plaintext, out.CiphertextBlob, nil
}

// Unwrap implements Key.
func (k AWS) Unwrap(ctx context.Context, wrapped []byte) ([]byte, error) {
	in := &kms.DecryptInput{CiphertextBlob: wrapped, EncryptionContext: k.Context}
	if k.ID != "" {
		in.KeyId = &k.ID
	}
	out, err := kms.NewFromConfig(k.Config).Decrypt(ctx, in)
	if err != nil {
		return nil, k.failed(err)
	}
	return out.Plaintext, nil
}

func (k AWS) failed(err error) error { return fmt.Errorf("the AWS KMS key %s: %w", k.ID, err) }
