// Package s3 keeps states in an S3 bucket, or in a store that imitates one, and locks
// them with a file beside the state, an item in DynamoDB, or both.
package s3

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/s3bucket"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

type store struct {
	// The two differ in their tags. What is beside the state holds parts of it, and is written as the state is.
	bucket, locks *s3bucket.Bucket
	// table is nil without dynamodb_table.
	table       *table
	key, prefix string
	lockFile    bool
	// where tells this store from AWS in an address.
	where string
}

// Open checks the settings and finds the credentials.
func Open(ctx context.Context, v settings.Values) (backend.Backend, error) {
	s := &store{
		bucket:   &s3bucket.Bucket{Options: bucketOptions(v)},
		key:      v.Required("key"),
		prefix:   "env:",
		lockFile: v.Bool("use_lockfile", false),
	}
	s.locks = &s3bucket.Bucket{Options: s.bucket.Options}
	s.locks.Tags = v.Map("lock_tags")
	if v.Has("workspace_key_prefix") {
		s.prefix = v.String("workspace_key_prefix")
	}
	for _, name := range []string{"key", "workspace_key_prefix"} {
		if text := v.String(name); strings.Trim(text, "/") != text {
			v.Invalid(name, `must not start or end with "/"`)
		}
	}
	v.Exclusive("force_path_style", "use_path_style")
	s3Endpoint := endpoint(v, "s3", "endpoint")
	tableEndpoint := endpoint(v, "dynamodb", "dynamodb_endpoint")
	account, err := signIn(ctx, v)
	if err != nil {
		return nil, err
	}

	s.bucket.Client = s3.NewFromConfig(account.config, func(o *s3.Options) {
		override(&o.BaseEndpoint, s3Endpoint)
		s.where = s3bucket.OtherThanAWS(aws.ToString(o.BaseEndpoint))
		o.UsePathStyle = v.Bool("use_path_style", false) || v.Bool("force_path_style", false)
		o.DisableLogOutputChecksumValidationSkipped = true
		if s.bucket.SkipChecksum {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
	s.locks.Client = s.bucket.Client
	if name := v.String("dynamodb_table"); name != "" {
		client := dynamodb.NewFromConfig(account.config, func(o *dynamodb.Options) { override(&o.BaseEndpoint, tableEndpoint) })
		s.table = &table{account: account, client: client, name: name}
	}
	return s, nil
}

// Workspaces has only the default one for credentials that may not list the others.
func (s *store) Workspaces(ctx context.Context) ([]string, error) {
	prefix := ""
	if s.prefix != "" {
		prefix = s.prefix + "/"
	}
	objects, err := s.bucket.List(ctx, prefix)
	if err != nil && !errors.Is(err, backend.ErrDenied) {
		return nil, err
	}
	var names []string
	for _, object := range objects {
		if name, key, _ := strings.Cut(object.Name, "/"); key == s.key {
			names = append(names, name)
		}
	}
	return stored.Workspaces(names), nil
}

func (s *store) Open(_ context.Context, workspace string) (backend.State, error) {
	return s.state(workspace), nil
}

func (s *store) state(workspace string) *state {
	if workspace == backend.DefaultWorkspace {
		return &state{store: s, path: s.key}
	}
	return &state{store: s, path: path.Join(s.prefix, workspace, s.key)}
}

func (s *store) DeleteWorkspace(ctx context.Context, workspace string) error {
	if workspace == backend.DefaultWorkspace {
		return stored.ErrDefaultStays
	}
	doomed := s.state(workspace)
	// A digest without its state would keep the name from being used again.
	if s.table != nil {
		if err := s.table.delete(ctx, doomed.digestID(), condition{}); err != nil {
			return err
		}
	}
	if err := s.bucket.Delete(ctx, doomed.path); err != nil {
		return err
	}
	return stored.Clear(ctx, doomed.Beside())
}

func (s *store) Close() error { return nil }
