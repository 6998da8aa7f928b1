package modules

import (
	"cmp"
	"context"
	"crypto"
	_ "crypto/md5" // A checksum argument may name any of these.
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"html"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/platform/archive"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/modules/source"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registry"
)

var packageLimits = archive.Limits{Bytes: 1 << 30, Files: 100_000}

// maxHops bounds a chain of pages that each name another source.
const maxHops = 10

type fetcher struct {
	client *registry.Client
	env    cliconfig.Env
	// tokenHosts maps the packages that a registry serves itself to that registry.
	tokenHosts map[string]string
}

// fetch puts a package somewhere in the empty folder work, and returns where.
func (f fetcher) fetch(ctx context.Context, src source.Source, work string, hops int) (string, error) {
	u, err := url.Parse(src.Package)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(work, "package")
	switch src.Kind {
	case source.Git:
		return dir, f.clone(ctx, u, work, dir)
	case source.HTTP, source.File:
	case source.Local, source.Registry:
		return "", fmt.Errorf("a server may not answer with a %s address", src.Kind)
	default:
		return "", fmt.Errorf("module sources of the kind %q are not supported; use a registry, git or an HTTP archive, or install the modules with \"tofu get\"", src.Kind)
	}
	format, checksum := cmp.Or(archive.Format(take(u, "archive")), archive.FormatOf(u.Path)), take(u, "checksum")
	switch {
	case format != "" && format != "false":
		return dir, f.unpack(ctx, registry.Download{URL: f.withNetrc(u), TokenHost: f.tokenHosts[src.Package]}, format, checksum, dir)
	case checksum != "":
		return "", errors.New("only an archive can have a checksum")
	case src.Kind == source.HTTP:
		return f.follow(ctx, u, work, hops)
	case !isDir(localPath(u)):
		return "", fmt.Errorf("%s is not a folder", localPath(u))
	case os.Symlink(localPath(u), dir) == nil:
		return dir, nil
	default:
		return dir, os.CopyFS(dir, os.DirFS(localPath(u)))
	}
}

func localPath(u *url.URL) string {
	if name := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(name) != "" {
		return filepath.FromSlash(name)
	}
	return filepath.FromSlash(u.Path)
}

// take removes an argument from a URL. The others keep their order and
// spelling, which a signed URL depends on.
func take(u *url.URL, name string) (value string) {
	u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(arg string) bool {
		text, ok := strings.CutPrefix(arg, name+"=")
		if ok {
			value, _ = url.PathUnescape(text)
		}
		return ok
	}), "&")
	return value
}

func (f fetcher) unpack(ctx context.Context, from registry.Download, format archive.Format, checksum, dir string) (err error) {
	var file *os.File
	if from.URL.Scheme == "file" {
		file, err = os.Open(localPath(from.URL))
	} else {
		file, err = os.Create(dir + ".archive")
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if from.URL.Scheme != "file" {
		if err := f.client.Download(ctx, from, file); err != nil {
			return err
		}
	}
	if err := errors.Join(verify(file, checksum), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	return archive.Unpack(file, format, dir, packageLimits)
}

var checksumKinds = map[string]crypto.Hash{"md5": crypto.MD5, "sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha512": crypto.SHA512}

// verify takes "kind:hex", or hex alone, whose length tells the kind.
func verify(file *os.File, checksum string) error {
	if checksum == "" {
		return nil
	}
	want := strings.ToLower(checksum)
	for name, kind := range checksumKinds {
		if digits := strings.TrimPrefix(want, name+":"); len(digits) == 2*kind.Size() && !strings.Contains(digits, ":") {
			h := kind.New()
			if _, err := io.Copy(h, io.NewSectionReader(file, 0, 1<<62)); err != nil {
				return err
			}
			if got := hex.EncodeToString(h.Sum(nil)); got != digits {
				return fmt.Errorf("the archive's checksum is %s:%s, not %s", name, got, checksum)
			}
			return nil
		}
	}
	return fmt.Errorf("the checksum %q is not supported; give md5:, sha1:, sha256: or sha512: and the digits", checksum)
}

var (
	metaTag     = regexp.MustCompile(`(?is)<meta\s[^>]*\bname\s*=\s*["']?terraform-get\b[^>]*>`)
	metaContent = regexp.MustCompile(`(?is)\bcontent\s*=\s*(?:"([^"]*)"|'([^']*)')`)
)

// follow fetches the source that a page names.
func (f fetcher) follow(ctx context.Context, u *url.URL, work string, hops int) (string, error) {
	if hops == maxHops {
		return "", fmt.Errorf("more than %d pages each name another source", maxHops)
	}
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&terraform-get=1", "&")
	page, err := f.client.Get(ctx, f.withNetrc(u), "")
	if err != nil {
		return "", err
	}
	address := page.Header.Get("X-Terraform-Get")
	if m := metaContent.FindSubmatch(metaTag.Find(page.Body)); address == "" && m != nil {
		address = html.UnescapeString(string(m[1]) + string(m[2]))
	}
	if address, err = page.Locate(address); err != nil {
		return "", err
	}
	next, err := source.Parse(address)
	if err != nil {
		return "", err
	}
	if next.Kind == source.File {
		return "", errors.New("a web page may not name a file on this machine")
	}
	dir, err := f.fetch(ctx, next, work, hops+1)
	if err != nil {
		return "", err
	}
	subdir, err := findSubdir(dir, next.Subdir)
	return filepath.Join(dir, subdir), err
}

// withNetrc adds the login that .netrc has for a URL's host.
func (f fetcher) withNetrc(u *url.URL) *url.URL {
	data, err := os.ReadFile(cmp.Or(f.env.Get("NETRC"), filepath.Join(cmp.Or(f.env.Get("HOME"), f.env.Get("USERPROFILE")), ".netrc")))
	if err != nil || u.User != nil {
		return u
	}
	entry, words := map[string]string{}, strings.Fields(string(data))
	for i := 0; i+1 < len(words) && words[i] != "default"; i++ {
		if key := words[i]; key == "machine" || key == "login" || key == "password" {
			if key == "machine" {
				clear(entry)
			}
			i++
			entry[key] = words[i]
		}
		if len(entry) == 3 && (entry["machine"] == u.Host || entry["machine"] == u.Hostname()) {
			with := *u
			with.User = url.UserPassword(entry["login"], entry["password"])
			return &with
		}
	}
	return u
}
