package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func file(name string, size int64) tar.Header {
	return tar.Header{Name: name, Size: size, Mode: 0o4777}
}

func symlink(name, target string) tar.Header {
	return tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
}

func pack(t *testing.T, format Format, entries []tar.Header) []byte {
	var b bytes.Buffer
	if format == Zip {
		z := zip.NewWriter(&b)
		for _, e := range entries {
			h := &zip.FileHeader{Name: e.Name, Method: zip.Deflate}
			h.SetMode(e.FileInfo().Mode())
			must(must(z.CreateHeader(h)).Write(append(make([]byte, e.Size), e.Linkname...)))
		}
		must(0, z.Close())
		return b.Bytes()
	}
	var stream io.WriteCloser = gzip.NewWriter(&b)
	switch format {
	case "tar.xz":
		stream = must(xz.WriterConfig{BlockSize: 999}.NewWriter(&b))
	case "tar.zst":
		stream = must(zstd.NewWriter(&b))
	}
	w := tar.NewWriter(stream)
	for _, e := range entries {
		if err := w.WriteHeader(&e); err != nil {
			t.Fatal(err)
		}
		must(w.Write(make([]byte, e.Size)))
	}
	must(0, w.Close())
	must(0, stream.Close())
	return b.Bytes()
}

// unpack fails the test if anything appears beside the destination.
func unpack(t *testing.T, format Format, content []byte) (string, error) {
	name, parent := filepath.Join(t.TempDir(), "archive"), t.TempDir()
	dir := filepath.Join(parent, "out")
	must(0, os.WriteFile(name, content, 0o600))
	must(0, os.Mkdir(dir, 0o700))
	f := must(os.Open(name))
	defer f.Close()
	err := Unpack(f, format, dir, Limits{Bytes: 1 << 20, Files: 20})
	if beside := must(os.ReadDir(parent)); len(beside) != 1 {
		t.Errorf("the destination's parent holds %v", beside)
	}
	return dir, err
}

func TestFormats(t *testing.T) {
	for _, format := range []Format{Zip, "tgz", "tar.gz", "tar.xz", "tar.zst"} {
		if got := FormatOf("module." + string(format)); got != format {
			t.Errorf("FormatOf gives %q for %q", got, format)
		}
		content := pack(t, format, []tar.Header{symlink("c/link", "../a/b"), {Name: "./", Typeflag: tar.TypeDir}, file("a/b", 7)})
		dir, err := unpack(t, format, content)
		if err != nil {
			t.Fatal(format, err)
		}
		if info := must(os.Stat(filepath.Join(dir, "c/link"))); info.Size() != 7 || info.Mode()&^0o055 != 0o700 {
			t.Errorf("%s gives %d bytes with mode %v", format, info.Size(), info.Mode())
		}
		if _, err := unpack(t, format, content[:len(content)/3]); err == nil {
			t.Errorf("a cut-off %s was accepted", format)
		}
	}
}

func TestRefusals(t *testing.T) {
	var crowd []tar.Header
	for i := range 21 {
		crowd = append(crowd, file(fmt.Sprint(i), 0))
	}
	for name, c := range map[string]struct {
		want    string
		entries []tar.Header
	}{
		"dots":                 {"leads out", []tar.Header{file("a/../../x", 1)}},
		"backslashes":          {"leads out", []tar.Header{file(`..\x`, 1)}},
		"absolute":             {"leads out", []tar.Header{file(filepath.Join(t.TempDir(), "x"), 1)}},
		"link up":              {"leads out", []tar.Header{symlink("a/up", "../.."), file("a/up/x", 1)}},
		"absolute link":        {"leads out", []tar.Header{symlink("a", t.TempDir())}},
		"link under a link":    {"exists", []tar.Header{symlink("a", "."), symlink("a/up", "..")}},
		"file through a link":  {"exists", []tar.Header{symlink("a", "b"), file("a/x", 1)}},
		"pipe":                 {"only files", []tar.Header{{Name: "p", Typeflag: tar.TypeFifo}}},
		"large":                {"limit of 1 MiB", []tar.Header{file("a", 1<<19), file("b", 1<<19+1)}},
		"many":                 {"limit of 20 files", crowd},
		"many implied folders": {"limit of 20 files", []tar.Header{file(strings.Repeat("d/", 30)+"x", 0)}},
	} {
		for _, format := range []Format{Zip, "tgz"} {
			if _, err := unpack(t, format, pack(t, format, c.entries)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s in a %s gives %v, want %q", name, format, err, c.want)
			}
		}
	}
	if _, err := unpack(t, "tgz", pack(t, "tgz", []tar.Header{{Name: "a", Linkname: "../x", Typeflag: tar.TypeLink}})); err == nil {
		t.Error("a hard link out of the folder was accepted")
	}
}

func TestALinkCannotClimbThroughAnother(t *testing.T) {
	dir, err := unpack(t, "tgz", pack(t, "tgz", []tar.Header{symlink("a/top", ".."), symlink("up", "a/top/..")}))
	if err != nil {
		t.Fatal(err)
	}
	if got := must(filepath.EvalSymlinks(filepath.Join(dir, "up"))); filepath.Base(got) != "a" {
		t.Errorf("the link leads to %s", got)
	}
}

func TestAnXZStreamCannotAskForAHugeDictionary(t *testing.T) {
	content := pack(t, "tar.xz", []tar.Header{file("a", 1)})
	const dictionaryByte = 16
	content[dictionaryByte] = 40
	if _, err := unpack(t, "tar.xz", content); !errors.Is(err, errXZ) {
		t.Errorf("got %v", err)
	}
}
