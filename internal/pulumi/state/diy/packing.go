package diy

import (
	"bytes"
	"compress/gzip"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// packing is a kind of compression, by what it adds to a file's name.
type packing string

const (
	plain     packing = ""
	gzipped   packing = ".gz"
	zstandard packing = ".zst"
)

// packings is in the order in which Pulumi prefers the later of two files that are equally new.
var packings = []packing{plain, gzipped, zstandard}

func trimPacking(name string) string {
	if ext := packing(path.Ext(name)); slices.Contains(packings, ext) {
		return strings.TrimSuffix(name, string(ext))
	}
	return name
}

func (p packing) pack(data []byte) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch p {
	case gzipped:
		w = gzip.NewWriter(&packed)
	case zstandard:
		w, _ = zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1)) // only a bad option fails
	default:
		return data
	}
	// A buffer takes every write.
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// unpack goes by the content, as Pulumi does. What is damaged stays as it is, and is refused as JSON.
func unpack(data []byte) []byte {
	var r io.Reader
	var err error
	switch {
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}):
		r, err = gzip.NewReader(bytes.NewReader(data))
	case bytes.HasPrefix(data, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		// Without concurrency it has no goroutine to end.
		r, err = zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
	default:
		return data
	}
	if err != nil {
		return data
	}
	unpacked, err := io.ReadAll(r)
	if err != nil {
		return data
	}
	return unpacked
}
