// Package dial finds the bucket or the key that the URL of a Pulumi backend or secrets provider names, and
// signs in as the Pulumi CLI would. It links the clouds' SDKs, so only the command line may import it.
package dial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/filebucket"
)

// Env is what the user's shell says.
type Env struct {
	// Dir is where a relative path starts.
	Dir string
	// Getenv gives the user's variables. The SDKs' own chains of credentials read the process's.
	Getenv func(string) string
}

var drivers = map[string]func(ctx context.Context, name string, q *query, env Env) (diy.Place, error){
	"s3": openS3, "gs": openGCS, "azblob": openAzure,
}

// Supports reports whether a URL is that of a backend which Flotilla can use.
func Supports(address string) bool {
	scheme, _, isURL := strings.Cut(address, "://")
	return isURL && (scheme == "file" || drivers[scheme] != nil)
}

// Open dials a backend, which outlives ctx.
func Open(ctx context.Context, address string, env Env) (*diy.Backend, error) {
	place, err := find(ctx, address, env)
	if err != nil {
		return nil, err
	}
	return diy.Open(ctx, place, env.Getenv)
}

func find(ctx context.Context, address string, env Env) (diy.Place, error) {
	address, parameters, _ := strings.Cut(address, "?")
	values, err := url.ParseQuery(parameters)
	if err != nil {
		return diy.Place{}, err
	}
	q := &query{values: values}
	scheme, rest, _ := strings.Cut(address, "://")
	if scheme == "file" {
		return openFolder(rest, q, env)
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || drivers[scheme] == nil {
		return diy.Place{}, errors.New("the URL names no bucket")
	}
	place, err := drivers[scheme](ctx, u.Host, q, env)
	if prefix := strings.TrimLeft(u.Path, "/"); prefix != "" {
		place.Prefix = strings.TrimSuffix(prefix, "/") + "/"
	}
	return place, err
}

// query is a URL's parameters. Each is taken out when it is read.
type query struct {
	values   url.Values
	problems []error
}

func (q *query) text(name string) string {
	defer q.values.Del(name)
	return q.values.Get(name)
}

func (q *query) on(name string) bool {
	on, err := strconv.ParseBool(cmp.Or(q.text(name), "false"))
	if err != nil {
		q.problems = append(q.problems, fmt.Errorf("the URL's parameter %q must be true or false", name))
	}
	return on
}

// check refuses what was wrong, and what was not read and is not harmless.
func (q *query) check(harmless ...string) error {
	for _, name := range slices.Sorted(maps.Keys(q.values)) {
		if !slices.Contains(harmless, name) {
			q.problems = append(q.problems, fmt.Errorf("the URL's parameter %q is not supported", name))
		}
	}
	return errors.Join(q.problems...)
}

func openFolder(dir string, q *query, env Env) (diy.Place, error) {
	create := q.text("create_dir") != ""
	if err := q.check("no_tmp_dir", "metadata"); err != nil {
		return diy.Place{}, err
	}
	dir, err := folderPath(dir, env)
	if err == nil && create {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return diy.Place{}, err
	}
	// A disk that is not mounted must not pass for a backend without stacks.
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return diy.Place{}, fmt.Errorf("there is no folder %s", dir)
	}
	// On a fleet, two machines' folders of one name are different backends.
	host, _ := os.Hostname()
	return diy.Place{Bucket: filebucket.Folder{Root: dir, Drafts: diy.Home}, Where: "?host=" + host}, nil
}

func folderPath(dir string, env Env) (string, error) {
	dir, err := url.PathUnescape(dir)
	if err != nil {
		return "", err
	}
	if rest, inHome := strings.CutPrefix(dir, "~"); inHome {
		// Pulumi takes the account's home, whatever HOME says.
		account, err := user.Current()
		if err != nil {
			return "", err
		}
		return filepath.Join(account.HomeDir, rest), nil
	}
	if onDrive := strings.TrimPrefix(dir, "/"); filepath.VolumeName(onDrive) != "" {
		dir = onDrive
	}
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir), nil
	}
	return filepath.Join(env.Dir, dir), nil
}

// transport keeps as many connections as the journal is read with.
func transport() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost = bucket.Connections
	return t
}
