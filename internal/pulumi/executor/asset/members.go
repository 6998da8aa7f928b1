package asset

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

type visitor func(name string, size int64, content io.Reader) error

// packing returns "zip", "tar" or "tgz" for an archive that is one file.
func packing(a value.Map) string {
	name := value.Text(a, "path")
	if u, err := url.Parse(value.Text(a, "uri")); err == nil && name == "" {
		name = u.Path
	}
	switch ext := path.Ext(name); {
	case ext == ".zip", ext == ".jar":
		return "zip"
	case ext == ".tgz", strings.HasSuffix(name, ".tar.gz"):
		return "tgz"
	case ext == ".tar":
		return "tar"
	}
	return ""
}

// members visits the files of an archive in Pulumi's order, named as under a folder.
func (s source) members(a value.Map, under string, visit visitor) error {
	nested := func(name string, size int64, r io.Reader) error {
		if under != "" {
			name = path.Join(under, name)
		}
		return visit(name, size, r)
	}
	switch {
	case packing(a) != "":
		data, err := s.read(a)
		if err != nil {
			return err
		}
		if packing(a) == "zip" {
			return zipMembers(data, nested)
		}
		return tarMembers(data, packing(a) == "tgz", nested)
	case value.Text(a, "uri") != "":
		return fmt.Errorf("%s is not a zip or tar file", value.Text(a, "uri"))
	case value.Text(a, "path") != "":
		return folderMembers(s.path(a), nested)
	}
	assets, _ := a["assets"].(value.Map)
	for _, name := range value.Keys(assets) {
		if err := s.member(name, assets[name], nested); err != nil {
			return err
		}
	}
	return nil
}

func (s source) member(name string, v any, visit visitor) error {
	v, _ = value.Reveal(v)
	switch value.Sig(v) {
	case value.SigArchive:
		return s.members(v.(value.Map), name, visit)
	case value.SigAsset:
		data, err := s.read(v.(value.Map))
		if err != nil {
			return err
		}
		return visit(name, int64(len(data)), bytes.NewReader(data))
	}
	return fmt.Errorf("member %q of an archive is neither an asset nor an archive", name)
}

func folderMembers(dir string, visit visitor) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is neither a folder nor a zip or tar file", dir)
	}
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".pulumi" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".pulumi", entry.IsDir():
			return nil
		}
		f, err := os.Open(file)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil || info.IsDir() {
			return err
		}
		name, err := filepath.Rel(dir, file)
		if err != nil {
			return err
		}
		return visit(filepath.ToSlash(name), info.Size(), f)
	})
}

func zipMembers(data []byte, visit visitor) error {
	zr, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for _, f := range zr.File {
		if f.FileInfo().IsDir() {
			continue
		}
		r, err := f.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(visit(path.Clean(f.Name), f.FileInfo().Size(), r), r.Close()); err != nil {
			return err
		}
	}
	return nil
}

func tarMembers(data []byte, compressed bool, visit visitor) (err error) {
	var r io.Reader = bytes.NewReader(data)
	if compressed {
		if r, err = gzip.NewReader(r); err != nil {
			return err
		}
	}
	for tr := tar.NewReader(r); ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && h.Typeflag == tar.TypeReg {
			err = visit(path.Clean(h.Name), h.Size, tr)
		}
		if err != nil {
			return err
		}
	}
}
