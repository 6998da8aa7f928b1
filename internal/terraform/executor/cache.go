package executor

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
)

// A provider makes its schema when it starts, from whatever it likes: an argument
// is required unless a variable or a file gives its default, a feature flag adds
// types. No key can cover all that, so every provider is asked on every run, but
// for the few in cacheable. Theirs take seconds, and follow from the binary, from
// which variables are set, and from switches.
var cacheable = []string{"hashicorp/aws", "hashicorp/awscc", "hashicorp/azurerm", "hashicorp/google", "hashicorp/google-beta"}

const (
	// minCached is the size below which asking the provider is as quick as reading a file.
	minCached = 1 << 20
	// maxEnvironments is how many catalogs are kept of one binary.
	maxEnvironments = 4
)

// schemaCache is the file that holds one binary's catalog in one environment,
// followed by a checksum. Whatever goes wrong with it, the provider is asked instead.
type schemaCache struct{ path string }

func newSchemaCache(site engine.Site, source, hash string) schemaCache {
	_, name, _ := strings.Cut(source, "/")
	if site.CacheDir == "" || hash == "" || !slices.Contains(cacheable, name) {
		return schemaCache{}
	}
	return schemaCache{filepath.Join(site.CacheDir, "schemas", "v3", hash, outline(site.Env))}
}

// outline is a digest of the names in an environment, and of those values that are
// empty or a switch. No other value goes into it, so no secret can be guessed from
// it, and a new token or job number does not spoil the cache.
func outline(env []string) string {
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if _, err := strconv.ParseBool(strings.ToLower(value)); err != nil && value != "" {
			value = "set"
		}
		values[name] = value
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		digest.Write([]byte(name + "=" + values[name] + "\x00"))
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func (c schemaCache) load() *plugin.Catalog {
	data, err := os.ReadFile(c.path)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil
	}
	// The time of last use decides what makeRoom removes.
	_ = os.Chtimes(c.path, time.Time{}, time.Now())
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
	c.makeRoom()
	// A reader that catches the file half written finds the checksum wrong.
	_ = os.WriteFile(c.path, binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600)
}

// makeRoom removes the binary's catalogs that have gone unused for longest.
func (c schemaCache) makeRoom() {
	dir := filepath.Dir(c.path)
	entries, _ := os.ReadDir(dir)
	var files []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range files[min(len(files), maxEnvironments-1):] {
		_ = os.Remove(filepath.Join(dir, old.Name()))
	}
}
