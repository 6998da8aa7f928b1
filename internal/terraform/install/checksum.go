package install

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

// sums are the hashes of one package, in the lock file's spelling.
type sums struct {
	// Content is the "h1:" hash of the unpacked files.
	Content string `json:"content"`
	zipSums
}

// zipSums are the hashes of a package's archive, if we were the ones to unpack it.
type zipSums struct {
	// Zip is the "zh:" hash.
	Zip string `json:"zip,omitempty"`
	// Entries is the "h1:" hash of an archive that has entries for folders. It counts
	// those as empty files, and so is not the hash of the content. Mirrors publish it.
	Entries string `json:"entries,omitempty"`
}

// in is true for an empty list, which makes no demand.
func (s sums) in(hashes []string) bool {
	matches := func(hash string) bool { return hash != "" && slices.Contains(hashes, hash) }
	return len(hashes) == 0 || matches(s.Content) || matches(s.Zip) || matches(s.Entries)
}

// locked lists the hashes that belong in a lock file, given those that the source vouches for.
// OpenTofu holds the zip against the lock file before it unpacks it, and the folder afterwards.
func (s sums) locked(vouched []string) []string {
	hashes := append([]string{s.Content}, vouched...)
	if s.Entries != "" && !slices.Contains(vouched, s.Zip) {
		hashes = append(hashes, s.Entries)
	}
	return hashes
}

var errNotLocked = errors.New("the package for " + Platform + " matches none of the checksums in the dependency lock file. " +
	"If that file was written on another platform, add this one's checksums with \"flotilla providers lock -platform=" + Platform + "\"; " +
	"otherwise the package has been changed")

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// hashZip is for an archive that has been unpacked, and so is known to be within the limits.
func hashZip(f *os.File) (s zipSums, err error) {
	h := sha256.New()
	size, err := io.Copy(h, io.NewSectionReader(f, 0, 1<<62))
	if err != nil {
		return s, err
	}
	s.Zip = "zh:" + hex.EncodeToString(h.Sum(nil))
	z, err := zip.NewReader(f, size)
	if err != nil {
		return s, err
	}
	if slices.ContainsFunc(z.File, func(entry *zip.File) bool { return entry.Mode().IsDir() || path.Clean(entry.Name) != entry.Name }) {
		s.Entries, err = dirhash.HashZip(f.Name(), dirhash.Hash1)
	}
	return s, err
}

// memo is a file that remembers the hashes of some files for as long as these
// keep their sizes, times and inodes.
type memo string

// memoOf is the memo that lies beside a slot, where OpenTofu ignores it.
func memoOf(slot string) memo { return memo(slot + ".sums") }

// sharedMemo is the memo of a path that is not ours to write beside.
func sharedMemo(cacheDir, path string) memo {
	return memo(filepath.Join(cacheDir, "provider-sums", digest(path)))
}

const memoVersion = 1

type memoContent struct {
	Version int    `json:"version"`
	Stamp   string `json:"stamp"`
	Sums    sums   `json:"sums"`
}

// clockTick is how long after a write another could still leave the same times.
const clockTick = 12 * time.Millisecond

// hashDir returns the sums of a package. from is zero unless it has just been unpacked.
func (m memo) hashDir(dir string, from zipSums) (sums, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return sums{}, err
	}
	files, err := dirhash.DirFiles(dir, "")
	if err != nil {
		return sums{}, err
	}
	return m.hash(dir, files, from)
}

func (m memo) hash(dir string, files []string, from zipSums) (sums, error) {
	stamp, changed, err := stampFiles(dir, files)
	if err != nil {
		return sums{}, err
	}
	var old memoContent
	if data, err := os.ReadFile(string(m)); err != nil || json.Unmarshal(data, &old) != nil || old.Version != memoVersion {
		old = memoContent{}
	}
	if old.Stamp == stamp && from.Zip == "" {
		return old.Sums, nil
	}
	time.Sleep(min(clockTick, clockTick-time.Since(changed)))
	s := sums{zipSums: from}
	s.Content, err = dirhash.Hash1(files, func(name string) (io.ReadCloser, error) { return os.Open(filepath.Join(dir, name)) })
	if err != nil {
		return sums{}, err
	}
	if from.Zip == "" && s.Content == old.Sums.Content {
		s.zipSums = old.Sums.zipSums
	}
	m.save(memoContent{memoVersion, stamp, s})
	return s, nil
}

// save may fail, in a read-only folder: that only costs time.
func (m memo) save(c memoContent) {
	if data, err := json.Marshal(c); err == nil && os.MkdirAll(filepath.Dir(string(m)), 0o755) == nil {
		_ = atomicfile.Write(string(m), data, 0o644)
	}
}

// stampFiles returns a text that changes when the files do, and when they last did.
func stampFiles(dir string, files []string) (stamp string, changed time.Time, err error) {
	var all strings.Builder
	for _, name := range files {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return "", changed, err
		}
		inode, at := identity(info)
		fmt.Fprintln(&all, name, info.Size(), info.ModTime().UnixNano(), inode, at.UnixNano())
		if at.After(changed) {
			changed = at
		}
	}
	return digest(all.String()), changed, nil
}
