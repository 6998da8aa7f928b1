package executor

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
)

// minCached is the size below which asking the provider is as quick as reading a
// file, and cannot be out of date.
const minCached = 32 << 10

// schemaCache is the file that holds one binary's catalog, followed by a
// checksum. Whatever goes wrong with it, the provider is asked instead.
type schemaCache struct{ path string }

func newSchemaCache(dir, hash string) schemaCache {
	if dir == "" || hash == "" {
		return schemaCache{}
	}
	return schemaCache{filepath.Join(dir, "schemas", "v1", hash)}
}

func (c schemaCache) load() *plugin.Catalog {
	data, err := os.ReadFile(c.path)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil
	}
	catalog, _ := plugin.DecodeCatalog(data[:end])
	return catalog
}

func (c schemaCache) store(catalog *plugin.Catalog) {
	if c.path == "" || !catalog.Optional {
		return
	}
	data, err := catalog.Encode()
	if err != nil || len(data) < minCached || os.MkdirAll(filepath.Dir(c.path), 0o700) != nil {
		return
	}
	// A reader that catches the file half written finds the checksum wrong.
	_ = os.WriteFile(c.path, binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600)
}
