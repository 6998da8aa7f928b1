package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/lockfile"
)

// Mirror puts providers' zips in a folder, with the indexes that let a web server offer it
// as a network mirror. What the folder holds already stays, and is indexed too.
func Mirror(ctx context.Context, s Survey, required Requirements, mirror string, ignoreLocks bool) diag.List {
	var locks lockfile.File
	if !ignoreLocks {
		var diags diag.List
		if locks, diags = lockfile.Read(s.Dir); diags.HasErrors() {
			return diags
		}
	}
	diags := s.each(ctx, locks, required, func(p fetched) error {
		name := fmt.Sprintf("%s_%s_%s.zip", binaryPrefix(p.source), p.version, p.platform)
		return copyWhole(p.zip, filepath.Join(mirror, p.source, name))
	})
	// Providers that did arrive are indexed even if others did not.
	if err := indexMirror(mirror); err != nil {
		diags = append(diags, diag.Errorf("Failed to write the mirror's indexes", "%v.", err)...)
	}
	return diags
}

// copyWhole never leaves a part of a file under its name, since the mirror may be in use.
func copyWhole(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	staged, err := os.CreateTemp(filepath.Dir(to), ".download-")
	if err != nil {
		return err
	}
	defer os.Remove(staged.Name())
	_, err = io.Copy(staged, source)
	if err := errors.Join(err, staged.Chmod(0o644), staged.Close()); err != nil {
		return err
	}
	return os.Rename(staged.Name(), to)
}

// mirrored is one platform's zip, in the network mirror protocol.
type mirrored struct {
	Hashes []string `json:"hashes"`
	URL    string   `json:"url"`
}

func indexMirror(mirror string) error {
	zips, err := fs.Glob(os.DirFS(mirror), "*/*/*/terraform-provider-*.zip")
	if err != nil {
		return err
	}
	byProvider := map[string][]string{}
	for _, zip := range zips {
		dir := filepath.Join(mirror, path.Dir(zip))
		byProvider[dir] = append(byProvider[dir], path.Base(zip))
	}
	for dir, names := range byProvider {
		if err := indexProvider(dir, names); err != nil {
			return err
		}
	}
	return nil
}

func indexProvider(dir string, zips []string) error {
	archives := map[string]map[string]mirrored{}
	for _, name := range zips {
		rest, named := strings.CutPrefix(strings.TrimSuffix(name, ".zip"), binaryPrefix(filepath.Base(dir))+"_")
		version, platform, _ := strings.Cut(rest, "_")
		if !named || !platformSyntax.MatchString(platform) {
			continue
		}
		hash, err := dirhash.HashZip(filepath.Join(dir, name), dirhash.Hash1)
		if err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		if archives[version] == nil {
			archives[version] = map[string]mirrored{}
		}
		archives[version][platform] = mirrored{Hashes: []string{hash}, URL: url.PathEscape(name)}
	}
	listed := map[string]struct{}{}
	for version, platforms := range archives {
		listed[version] = struct{}{}
		if err := writeIndex(filepath.Join(dir, version+".json"), "archives", platforms); err != nil {
			return err
		}
	}
	return writeIndex(filepath.Join(dir, "index.json"), "versions", listed)
}

func writeIndex(file, key string, value any) error {
	text, err := json.MarshalIndent(map[string]any{key: value}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(file, text, 0o644)
}
