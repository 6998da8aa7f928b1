package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// renewEarly keeps a request from being signed with credentials that expire on its way.
const renewEarly = time.Minute

var regionName = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+(-\d+)?$`)

// account is the way in to AWS.
type account struct {
	config      aws.Config
	credentials *aws.CredentialsCache

	options     []func(*config.LoadOptions) error
	stsEndpoint string
	stsRegion   string
	// The roles are assumed in this order.
	roles []role
}

// SignIn gives the way in to AWS for what takes the backend's settings for that.
func SignIn(ctx context.Context, v settings.Values) (aws.Config, error) {
	a, err := signIn(ctx, v)
	if err != nil {
		return aws.Config{}, err
	}
	return a.config, nil
}

// signIn fails with every problem of the settings, also those that were noted before.
func signIn(ctx context.Context, v settings.Values) (*account, error) {
	a := &account{
		options:     slices.Concat(connectionOptions(v), credentialOptions(v)),
		stsEndpoint: endpoint(v, "sts", "sts_endpoint"),
		stsRegion:   v.String("sts_region"),
		roles:       readRoles(v),
	}
	// We ask only STS who we are, so IAM's endpoint is checked and never needed.
	endpoint(v, "iam", "iam_endpoint")
	v.Exclusive("allowed_account_ids", "forbidden_account_ids")
	if err := v.Err(); err != nil {
		return nil, err
	}
	var err error
	if a.config, err = config.LoadDefaultConfig(ctx, a.options...); err != nil {
		return nil, v.Failed(err)
	}
	a.credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(a.findCredentials),
		func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly })
	a.config.Credentials = a.credentials
	if _, err := a.credentials.Retrieve(ctx); err != nil {
		return nil, v.Failed(fmt.Errorf(`no AWS credentials could be had; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or check "profile" and the roles: %w`, err))
	}
	return a, a.checkID(ctx, v)
}

// findCredentials starts from the beginning each time, so it sees files that have been renewed.
func (a *account) findCredentials(ctx context.Context) (aws.Credentials, error) {
	loaded, err := config.LoadDefaultConfig(ctx, a.options...)
	var found aws.Credentials
	if err == nil {
		for _, assume := range a.roles {
			loaded.Credentials = assume(a.sts(loaded))
		}
		found, err = loaded.Credentials.Retrieve(ctx)
	}
	if err != nil {
		// A refusal by STS must not pass for one by the bucket.
		return found, errors.New(err.Error())
	}
	return found, nil
}

func (a *account) sts(from aws.Config) *sts.Client {
	return sts.NewFromConfig(from, func(o *sts.Options) {
		override(&o.BaseEndpoint, a.stsEndpoint)
		o.Region = cmp.Or(a.stsRegion, o.Region)
	})
}

func (a *account) checkID(ctx context.Context, v settings.Values) error {
	allowed := v.Strings("allowed_account_ids")
	forbidden := v.Strings("forbidden_account_ids")
	if len(allowed)+len(forbidden) == 0 {
		return nil
	}
	caller, err := a.sts(a.config).GetCallerIdentity(ctx, nil)
	if err != nil {
		return v.Failed(fmt.Errorf(`the account cannot be checked against "allowed_account_ids" or "forbidden_account_ids": %w`, err))
	}
	id := aws.ToString(caller.Account)
	if slices.Contains(forbidden, id) {
		v.Invalid("forbidden_account_ids", "has %s, the account of these credentials", id)
	}
	if len(allowed) > 0 && !slices.Contains(allowed, id) {
		v.Invalid("allowed_account_ids", "does not have %s, the account of these credentials", id)
	}
	return v.Err()
}

func connectionOptions(v settings.Values) []func(*config.LoadOptions) error {
	region := v.Required("region", "AWS_REGION", "AWS_DEFAULT_REGION")
	if v.String("region") != "" && !regionName.MatchString(region) && !v.Bool("skip_region_validation", false) {
		v.Invalid("region", `is %q, which is no region of AWS; for another store, set "skip_region_validation"`, region)
	}
	options := []func(*config.LoadOptions) error{
		config.WithRegion(region),
		config.WithHTTPClient(httpClient(v)),
		config.WithLogger(logging.Nop{}),
		config.WithAppID("flotilla"),
	}
	if v.Has("max_retries") || v.Variable("AWS_MAX_ATTEMPTS") == "" {
		options = append(options, config.WithRetryMaxAttempts(max(1, v.Count("max_retries", 5))))
	}
	if v.Has("retry_mode") {
		mode, err := aws.ParseRetryMode(v.String("retry_mode"))
		if err != nil {
			v.Invalid("retry_mode", `must be "standard" or "adaptive"`)
		}
		options = append(options, config.WithRetryMode(mode))
	}
	if v.Bool("use_dualstack_endpoint", false) {
		options = append(options, config.WithUseDualStackEndpoint(aws.DualStackEndpointStateEnabled))
	}
	if v.Bool("use_fips_endpoint", false) {
		options = append(options, config.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	return options
}

func httpClient(v settings.Values) *awshttp.BuildableClient {
	trust := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: v.Bool("insecure", false)}
	if bundle := v.File("custom_ca_bundle", "AWS_CA_BUNDLE"); bundle != nil {
		trust.RootCAs = x509.NewCertPool()
		if !trust.RootCAs.AppendCertsFromPEM(bundle) {
			v.Invalid("custom_ca_bundle", "names a file with no certificate in PEM form")
		}
	}
	return awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		stored.Tune(transport, v)
		transport.TLSClientConfig = trust
	})
}

func credentialOptions(v settings.Values) []func(*config.LoadOptions) error {
	options := metadataOptions(v)
	key := v.String("access_key")
	secret := v.String("secret_key")
	if (key == "") != (secret == "") {
		v.Invalid("access_key", `and "secret_key" must be set together`)
	}
	if key != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(key, secret, v.String("token"))))
	}
	if profile := v.String("profile"); profile != "" {
		options = append(options, config.WithSharedConfigProfile(profile))
	}
	v.Exclusive("shared_credentials_file", "shared_credentials_files")
	if files := paths(v, "shared_credentials_files", cmp.Or(v.String("shared_credentials_file"), v.Variable("AWS_SHARED_CREDENTIALS_FILE"))); files != nil {
		options = append(options, config.WithSharedCredentialsFiles(files))
	}
	if files := paths(v, "shared_config_files", v.Variable("AWS_SHARED_CONFIG_FILE", "AWS_CONFIG_FILE")); files != nil {
		options = append(options, config.WithSharedConfigFiles(files))
	}
	return options
}

func paths(v settings.Values, name, fallback string) []string {
	files := v.Strings(name)
	if files == nil && fallback != "" {
		files = []string{fallback}
	}
	for i, file := range files {
		files[i] = v.Path(file)
	}
	return files
}

func metadataOptions(v settings.Values) (options []func(*config.LoadOptions) error) {
	if v.Bool("skip_metadata_api_check", strings.EqualFold(v.Variable("AWS_EC2_METADATA_DISABLED"), "true")) {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	if address := v.String("ec2_metadata_service_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_URL"); address != "" {
		options = append(options, config.WithEC2IMDSEndpoint(address))
	}
	var mode imds.EndpointModeState
	if err := mode.SetFromString(v.String("ec2_metadata_service_endpoint_mode", "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE")); err != nil {
		v.Invalid("ec2_metadata_service_endpoint_mode", `must be "IPv4" or "IPv6"`)
	}
	return append(options, config.WithEC2IMDSEndpointMode(mode))
}

// endpoint gives a service's URL if the settings or its own variables have one.
func endpoint(v settings.Values, service, older string) string {
	endpoints := v.Object("endpoints")
	if endpoints.Has(service) && v.Has(older) {
		v.Invalid(older, `cannot be set together with "endpoints.%s"`, service)
	}
	upper := strings.ToUpper(service)
	address := cmp.Or(endpoints.String(service), v.String(older, "AWS_ENDPOINT_URL_"+upper, "AWS_"+upper+"_ENDPOINT"))
	if address != "" && !strings.Contains(address, "://") {
		return "https://" + address
	}
	return address
}

func override(option **string, value string) {
	if value != "" {
		*option = &value
	}
}
