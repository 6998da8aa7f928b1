package install

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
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
	// Zip is the "zh:" hash of the archive, if we were the ones to unpack it.
	Zip string `json:"zip,omitempty"`
}

// in is true for an empty list, which makes no demand.
func (s sums) in(hashes []string) bool {
	return len(hashes) == 0 || slices.Contains(hashes, s.Content) || (s.Zip != "" && slices.Contains(hashes, s.Zip))
}

var errNotLocked = errors.New("the package for " + Platform + " matches none of the checksums in the dependency lock file. " +
	"If that file was written on another platform, add this one's checksums with \"tofu providers lock -platform=" + Platform + "\"; " +
	"otherwise the package has been changed")

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func hashZip(f *os.File) (string, error) {
	h := sha256.New()
	_, err := io.Copy(h, io.NewSectionReader(f, 0, 1<<62))
	return "zh:" + hex.EncodeToString(h.Sum(nil)), err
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

// hashDir returns the sums of a package. zip is the hash of the archive that it
// has just been unpacked from, or "".
func (m memo) hashDir(dir, zip string) (sums, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return sums{}, err
	}
	files, err := dirhash.DirFiles(dir, "")
	if err != nil {
		return sums{}, err
	}
	return m.hash(dir, files, zip)
}

func (m memo) hash(dir string, files []string, zip string) (sums, error) {
	stamp, changed, err := stampFiles(dir, files)
	if err != nil {
		return sums{}, err
	}
	var old memoContent
	if data, err := os.ReadFile(string(m)); err != nil || json.Unmarshal(data, &old) != nil || old.Version != memoVersion {
		old = memoContent{}
	}
	if old.Stamp == stamp && zip == "" {
		return old.Sums, nil
	}
	time.Sleep(min(clockTick, clockTick-time.Since(changed)))
	s := sums{Zip: zip}
	s.Content, err = dirhash.Hash1(files, func(name string) (io.ReadCloser, error) { return os.Open(filepath.Join(dir, name)) })
	if err != nil {
		return sums{}, err
	}
	if zip == "" && s.Content == old.Sums.Content {
		s.Zip = old.Sums.Zip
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
