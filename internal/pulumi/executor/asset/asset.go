// Package asset computes the hashes by which Pulumi compares assets and
// archives. They must equal Pulumi's own, or a stack that is brought over would
// show changes. The SDK's package for this takes over the process's default
// logger when it is linked.
package asset

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// Hash returns the properties with a hash on every asset and archive. Relative
// paths start at dir.
func Hash(ctx context.Context, m value.Map, dir string) (value.Map, error) {
	src := source{ctx, dir}
	var errs []error
	out := value.RewriteMap(m, func(v any) any {
		sig := value.Sig(v)
		if sig != value.SigAsset && sig != value.SigArchive {
			return v
		}
		a := v.(value.Map)
		for _, k := range []string{"text", "path", "uri"} {
			if a[k] == "" {
				delete(a, k)
			}
		}
		if value.Text(a, "hash") == "" && !value.HasUnknown(a) && len(errs) == 0 {
			h := sha256.New()
			if err := src.write(h, a); err != nil {
				errs = append(errs, fmt.Errorf("reading an asset: %w", err))
			}
			a["hash"] = hex.EncodeToString(h.Sum(nil))
		}
		return a
	})
	return out, errors.Join(errs...)
}

// Same reports whether the assets and archives in a value, as far as they are
// made of files, have in dir the content that their hashes say.
func Same(ctx context.Context, v any, dir string) bool {
	return !value.Any(v, func(v any) bool {
		a, _ := v.(value.Map)
		if value.AssetFile(a) == "" || value.Text(a, "hash") == "" {
			return false
		}
		h := sha256.New()
		err := source{ctx, dir}.write(h, a)
		return err != nil || hex.EncodeToString(h.Sum(nil)) != a["hash"]
	})
}

type source struct {
	ctx context.Context
	dir string
}

// write gives the bytes that are hashed: a file's own, or else a tar of the members.
func (s source) write(w io.Writer, a value.Map) error {
	if value.Sig(a) == value.SigAsset || packing(a) != "" {
		r, err := s.open(a)
		if err != nil {
			return err
		}
		defer r.Close()
		_, err = io.Copy(w, r)
		return err
	}
	tw := tar.NewWriter(w)
	seen := map[string]bool{}
	err := s.members(a, "", func(name string, size int64, r io.Reader) error {
		if seen[name] {
			return nil
		}
		seen[name] = true
		if err := tw.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size}); err != nil {
			return err
		}
		_, err := io.Copy(tw, r)
		return err
	})
	if err != nil {
		return err
	}
	return tw.Close()
}

func (s source) path(a value.Map) string {
	path := value.Text(a, "path")
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

func (s source) open(a value.Map) (io.ReadCloser, error) {
	if value.Text(a, "path") != "" {
		return os.Open(s.path(a))
	}
	if value.Text(a, "uri") == "" {
		return io.NopCloser(strings.NewReader(value.Text(a, "text"))), nil
	}
	u, err := url.Parse(value.Text(a, "uri"))
	if err != nil {
		return nil, err
	}
	if u.Scheme == "file" {
		return os.Open(u.Path)
	}
	req, err := http.NewRequestWithContext(s.ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("%s answered %s", u.Redacted(), resp.Status)
	}
	return resp.Body, nil
}

func (s source) read(a value.Map) ([]byte, error) {
	r, err := s.open(a)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
