package s3bucket

import (
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// Explain gives an error of the SDK its place and its kind. Credentials that have expired
// are dropped, so that the next request looks for new ones.
func Explain(credentials aws.CredentialsProvider, where string, err error) error {
	switch Code(err) {
	case "AccessDenied", "AccessDeniedException", "Forbidden":
		return fmt.Errorf("%s: %w: %w", where, backend.ErrDenied, err)
	case "ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId", "UnrecognizedClientException":
		if cache, ok := credentials.(*aws.CredentialsCache); ok {
			cache.Invalidate()
		}
	case "NoSuchBucket":
		return fmt.Errorf(`%s: the bucket does not exist; create it, or correct "bucket" and "region"`, where)
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", where, err)
}

func (b *Bucket) explain(where string, err error) error {
	return Explain(b.Client.Options().Credentials, where, err)
}

// Code gives the name by which a service of AWS calls an error, or "".
func Code(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

func status(err error) int {
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}
