// Package archive unpacks archives that come from others. Nothing is written
// or linked outside the destination, size and count are bounded, and memory
// does not grow with the content.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Limits bound what an archive may unpack to.
type Limits struct {
	Bytes int64
	Files int
}

// Format is a kind of archive, named by its usual extension.
type Format string

// Zip is the format of provider packages.
const Zip Format = "zip"

// maxWindow bounds the memory that a compressed stream may ask for.
const maxWindow = 64 << 20

var decompressors = map[Format]func(*io.SectionReader) (io.Reader, error){
	"tar":    func(r *io.SectionReader) (io.Reader, error) { return bufio.NewReader(r), nil },
	"tar.gz": gunzip, "tgz": gunzip,
	"tar.bz2": bunzip, "tbz2": bunzip, "tar.tbz2": bunzip,
	"tar.xz": unxz, "txz": unxz,
	"tar.zst": unzstd, "tzst": unzstd,
}

func gunzip(r *io.SectionReader) (io.Reader, error) { return gzip.NewReader(r) }
func bunzip(r *io.SectionReader) (io.Reader, error) { return bzip2.NewReader(r), nil }

// With a concurrency of 1 the decoder starts no goroutine, so it needs no Close.
func unzstd(r *io.SectionReader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
}

// FormatOf returns the format that a file's name ends in, or "".
func FormatOf(name string) Format {
	var longest Format
	if strings.HasSuffix(name, ".zip") {
		return Zip
	}
	for f := range decompressors {
		if strings.HasSuffix(name, "."+string(f)) && len(f) > len(longest) {
			longest = f
		}
	}
	return longest
}

// Unpack unpacks a file into an existing, empty folder. After an error the
// folder may hold part of the content, and should be removed.
func Unpack(file *os.File, format Format, dir string, limits Limits) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	t := &tree{root: root, limits: limits, dirs: map[string]bool{".": true}}
	content := io.NewSectionReader(file, 0, info.Size())
	if format == Zip {
		err = t.unzip(content)
	} else {
		err = t.untar(content, format)
	}
	if err != nil {
		return err
	}
	return t.makeLinks()
}

// budgetedReader fails once it has been asked for too many bytes.
type budgetedReader struct {
	io.ReaderAt
	left int64
	err  error
}

func (r *budgetedReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.left -= int64(len(p)); r.left < 0 {
		return 0, r.err
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func (t *tree) unzip(content *io.SectionReader) error {
	// The library keeps the whole index in memory, so that is bounded first.
	budget := &budgetedReader{content, 1<<17 + 256*int64(t.limits.Files), t.tooMany()}
	z, err := zip.NewReader(budget, content.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	budget.left = 1 << 62
	left := uint64(t.limits.Bytes)
	for _, f := range z.File {
		if f.UncompressedSize64 > left {
			return t.tooLarge()
		}
		left -= f.UncompressedSize64
	}
	for _, f := range z.File {
		if err := t.addZipped(f); err != nil {
			return fmt.Errorf("%q: %w", f.Name, err)
		}
	}
	return nil
}

func (t *tree) addZipped(f *zip.File) error {
	r, err := f.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	e := entry{name: f.Name, mode: f.Mode(), size: int64(f.UncompressedSize64), content: r}
	if e.mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(r, maxPath+1))
		if err != nil {
			return err
		}
		e.target = string(target)
	}
	return t.add(e)
}

func (t *tree) untar(content *io.SectionReader, format Format) error {
	decompress, ok := decompressors[format]
	if !ok {
		return fmt.Errorf("the archive format %q is not supported", format)
	}
	stream, err := decompress(content)
	if err != nil {
		return err
	}
	// Extended headers can go on without ever giving an entry.
	bounded := &io.LimitedReader{R: stream, N: t.limits.Bytes + 2048*int64(t.limits.Files+1)}
	r := tar.NewReader(bounded)
	for {
		h, err := r.Next()
		switch {
		case bounded.N <= 0:
			return t.tooLarge()
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return err
		case h.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		e := entry{name: h.Name, mode: h.FileInfo().Mode(), size: h.Size, content: r, target: h.Linkname, hard: h.Typeflag == tar.TypeLink}
		if err := t.add(e); err != nil {
			return fmt.Errorf("%q: %w", h.Name, err)
		}
	}
}
