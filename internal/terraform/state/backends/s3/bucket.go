package s3

import (
	"crypto/md5"
	"encoding/base64"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/flotilla-iac/flotilla/internal/store/bucket/s3bucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

func bucketOptions(v settings.Values) s3bucket.Options {
	b := s3bucket.Options{
		Name: v.Required("bucket"), ACL: types.ObjectCannedACL(v.String("acl")),
		Tags: v.Map("state_tags"), SkipChecksum: v.Bool("skip_s3_checksum", false),
	}
	kmsKey := v.String("kms_key_id")
	customerKey := v.String("sse_customer_key", "AWS_SSE_CUSTOMER_KEY")
	raw, err := base64.StdEncoding.DecodeString(customerKey)
	switch {
	case customerKey != "" && kmsKey != "":
		v.Invalid("kms_key_id", `cannot be set together with "sse_customer_key" or AWS_SSE_CUSTOMER_KEY`)
	case customerKey != "" && (err != nil || len(raw) != 32):
		v.Invalid("sse_customer_key", "or AWS_SSE_CUSTOMER_KEY must be 32 bytes in base64")
	case !v.Bool("encrypt", false):
		// OpenTofu uses neither key then, and must be able to read what we write.
	case kmsKey != "":
		b.Encryption = types.ServerSideEncryptionAwsKms
		b.KMSKey = &kmsKey
	case customerKey != "":
		sum := md5.Sum(raw)
		b.Algorithm = new("AES256")
		b.CustomerKey = &customerKey
		b.CustomerSum = new(base64.StdEncoding.EncodeToString(sum[:]))
	default:
		b.Encryption = types.ServerSideEncryptionAes256
	}
	return b
}
