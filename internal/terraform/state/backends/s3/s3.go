// Package s3 keeps states in an S3 bucket, or in a store that imitates one, and locks
// them with a file beside the state, an item in DynamoDB, or both.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

type store struct {
	bucket *bucket
	// table is nil without dynamodb_table.
	table               *table
	key, prefix         string
	lockFile            bool
	stateTags, lockTags map[string]string
	// where tells this store from AWS in an address.
	where string
}

// Open checks the settings and finds the credentials.
func Open(ctx context.Context, v settings.Values) (backend.Backend, error) {
	s := &store{
		bucket:    newBucket(v),
		key:       v.Required("key"),
		prefix:    "env:",
		lockFile:  v.Bool("use_lockfile", false),
		stateTags: v.Map("state_tags"),
		lockTags:  v.Map("lock_tags"),
	}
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

	s.bucket.account = account
	s.bucket.client = s3.NewFromConfig(account.config, func(o *s3.Options) {
		override(&o.BaseEndpoint, s3Endpoint)
		s.where = otherThanAWS(aws.ToString(o.BaseEndpoint))
		o.UsePathStyle = v.Bool("use_path_style", false) || v.Bool("force_path_style", false)
		o.DisableLogOutputChecksumValidationSkipped = true
		if s.bucket.skipChecksum {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
	if name := v.String("dynamodb_table"); name != "" {
		client := dynamodb.NewFromConfig(account.config, func(o *dynamodb.Options) { override(&o.BaseEndpoint, tableEndpoint) })
		s.table = &table{account: account, client: client, name: name}
	}
	return s, nil
}

// otherThanAWS keeps two stores that have a bucket of the same name from sharing an address.
func otherThanAWS(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || strings.Contains(u.Host, ".amazonaws.com") || strings.HasSuffix(u.Host, ".api.aws") {
		return ""
	}
	return "?endpoint=" + u.Host + strings.TrimSuffix(u.Path, "/")
}

// Workspaces has only the default one for credentials that may not list the others.
func (s *store) Workspaces(ctx context.Context) ([]string, error) {
	prefix := ""
	if s.prefix != "" {
		prefix = s.prefix + "/"
	}
	objects, err := s.bucket.list(ctx, prefix)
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
	if err := s.bucket.delete(ctx, doomed.path, ""); err != nil {
		return err
	}
	return stored.Clear(ctx, doomed.Beside())
}

func (s *store) Close() error { return nil }

// beside is the objects under a prefix. They are encrypted and tagged as the state is, since they hold parts of it.
type beside struct {
	*store
	under string
}

func (b beside) Create(ctx context.Context, name string, data []byte) error {
	_, err := b.bucket.put(ctx, b.under+name, data, b.stateTags, ifAbsent)
	if errors.Is(err, errNoConditions) {
		// Without a condition an entry would fence nobody.
		return fmt.Errorf("%w: %w", backend.ErrDenied, err)
	}
	return err
}

func (b beside) Read(ctx context.Context, name string) ([]byte, error) {
	object, err := b.bucket.get(ctx, b.under+name)
	if err == nil && object.Version == "" {
		err = fmt.Errorf("%s: %w", b.bucket.url(b.under+name), fs.ErrNotExist)
	}
	return object.Data, err
}

func (b beside) List(ctx context.Context) ([]backend.Object, error) {
	return b.bucket.list(ctx, b.under)
}

func (b beside) Delete(ctx context.Context, names ...string) error {
	var keys []string
	for _, name := range names {
		keys = append(keys, b.under+name)
	}
	return b.bucket.deleteAll(ctx, keys)
}
