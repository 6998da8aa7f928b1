package dial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/s3bucket"
)

func openS3(ctx context.Context, name string, q *query, env Env) (diy.Place, error) {
	b := &s3bucket.Bucket{Options: s3bucket.Options{Name: name, Encryption: encryptionType(q)}}
	if key := q.text("kmskeyid"); key != "" {
		b.KMSKey = &key
	}
	noTLS := slices.Contains([]bool{q.on("disableSSL"), q.on("disable_https")}, true)
	pathStyle := slices.Contains([]bool{q.on("use_path_style"), q.on("s3ForcePathStyle"), q.on("hostname_immutable")}, true)
	accelerate := q.on("accelerate")
	endpoint := q.text("endpoint")
	checksums := cmp.Or(q.text("request_checksum_calculation"), env.Getenv("AWS_REQUEST_CHECKSUM_CALCULATION"))
	// Many imitations of S3 refuse checksums.
	b.SkipChecksum = strings.EqualFold(checksums, "when_required") || checksums == "" && endpoint != ""
	skipValidation := strings.EqualFold(q.text("response_checksum_validation"), "when_required")
	if endpoint != "" && !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	account, err := signInToAWS(ctx, q)
	if err != nil {
		return diy.Place{}, err
	}
	place := diy.Place{Bucket: b}
	b.Client = s3.NewFromConfig(account, func(o *s3.Options) {
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		place.Where = s3bucket.OtherThanAWS(aws.ToString(o.BaseEndpoint))
		o.UsePathStyle = pathStyle
		o.UseAccelerate = accelerate
		o.EndpointOptions.DisableHTTPS = noTLS
		o.DisableLogOutputChecksumValidationSkipped = true
		if b.SkipChecksum {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
		if skipValidation {
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
	return place, nil
}

func encryptionType(q *query) types.ServerSideEncryption {
	name := q.text("ssetype")
	for _, known := range types.ServerSideEncryption("").Values() {
		if strings.EqualFold(name, string(known)) {
			return known
		}
	}
	if name != "" {
		q.problems = append(q.problems, fmt.Errorf("the URL's ssetype %q is no encryption of S3", name))
	}
	return ""
}

// signInToAWS reads the last of the parameters.
func signInToAWS(ctx context.Context, q *query) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(q.text("region")),
		config.WithSharedConfigProfile(q.text("profile")),
		config.WithLogger(logging.Nop{}),
		config.WithAppID("flotilla"),
	}
	if q.on("dualstack") {
		options = append(options, config.WithUseDualStackEndpoint(aws.DualStackEndpointStateEnabled))
	}
	if q.on("fips") {
		options = append(options, config.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	if q.on("anonymous") {
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	role := q.text("role")
	if err := q.check("awssdk", "rate_limiter_capacity"); err != nil {
		return aws.Config{}, err
	}
	account, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return account, err
	}
	if account.Region == "" {
		return account, errors.New("no region is named; set AWS_REGION, or add ?region= to the URL")
	}
	if role != "" {
		account.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(account), role))
	}
	return account, nil
}
