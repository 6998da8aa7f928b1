package files

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"
)

const (
	packSize = 4 << 20
	// A pack also ends after about one path in packEvery, chosen by the path
	// itself, so that a new file changes one pack and not all that follow.
	packEvery    = 128
	maxFile      = 512 << 20
	maxWorkspace = 4 << 30
	maxFiles     = 500_000
)

// Workers install providers themselves, and must not see the state.
const ignoredByDefault = ".git\n.flotilla/\n**/.terraform/providers/\n*.tfstate\n*.tfstate.*\n"

// leftOut says what a copy of the folder lacks.
type leftOut struct{ byUser, byDefault *gitignore.Matcher }

func (o *Origin) rules() (rules leftOut, err error) {
	rules.byDefault = gitignore.New("")
	if err := addIgnores(rules.byDefault, "", ignoredByDefault); err != nil {
		return rules, err
	}
	rules.byUser, err = readIgnores(o.root, o.nested...)
	return rules, err
}

// scan is one walk over the user's files, which makes a manifest.
type scan struct {
	origin   *Origin
	rules    leftOut
	manifest Manifest
	// seen holds the files and folders met so far, and ignored those that the user's rules left out.
	seen    map[string]bool
	ignored []string
	count   int
	total   int64
	// The pack being filled.
	files []File
	size  int64
	stamp strings.Builder
}

func (o *Origin) scan() (*scan, error) {
	rules, err := o.rules()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(o.root); err != nil {
		return nil, err
	}
	s := &scan{origin: o, rules: rules, seen: map[string]bool{}}
	s.manifest.Folder = filepath.ToSlash(strings.TrimPrefix(o.root, filepath.VolumeName(o.root)))
	s.manifest.Wanted = o.wishes()
	for _, name := range append([]string{"."}, slices.Sorted(maps.Keys(o.wanted))...) {
		info, err := os.Stat(filepath.Join(o.root, name))
		if err != nil {
			// It may be made later in the run.
			continue
		}
		if err := s.add(name, info, nil); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.ways)) {
		s.files = append(s.files, File{Path: name, Dir: true})
	}
	return s, s.endPack()
}

// add takes a file or a folder. above holds the folders that lead to it.
func (s *scan) add(name string, info fs.FileInfo, above []fs.FileInfo) error {
	if s.seen[name] {
		return nil
	}
	s.seen[name] = true
	loops := slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) })
	switch {
	case s.origin.withholdsFile(name, info):
	case info.Mode().IsRegular():
		return s.file(name, info)
	case info.IsDir() && !loops:
		return s.folder(name, append(above, info))
	}
	return nil
}

func (s *scan) folder(dir string, above []fs.FileInfo) error {
	root := s.origin.root
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; if the workers do not need it, name it in %s", err, ignoreFile)
	}
	if len(entries) == 0 && dir != "." {
		s.files = append(s.files, File{Path: dir, Dir: true})
	}
	for _, entry := range entries {
		place := filepath.Join(root, dir, entry.Name())
		info, err := os.Stat(place)
		if err != nil {
			// What cannot be followed, such as an editor's lock, cannot be read here either.
			continue
		}
		name := s.origin.relative(place)
		if name != "." && filepath.IsLocal(name) && s.rules.byUser.MatchPath(name, info.IsDir()) {
			s.ignored = append(s.ignored, name)
			continue
		}
		if s.rules.byDefault.MatchPath(name, info.IsDir()) {
			continue
		}
		if err := s.add(name, info, above); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) file(name string, info fs.FileInfo) error {
	s.count++
	if s.total += info.Size(); info.Size() > maxFile || s.total > maxWorkspace || s.count > maxFiles {
		return fmt.Errorf("with %s the workspace is too large for a fleet (512 MiB a file, 4 GiB and 500,000 files in all); name what the workers do not need in %s", name, ignoreFile)
	}
	if s.size+info.Size() > packSize {
		if err := s.endPack(); err != nil {
			return err
		}
	}
	s.files = append(s.files, File{Path: name, Size: info.Size(), Exec: info.Mode()&0o100 != 0})
	s.size += info.Size()
	fmt.Fprintln(&s.stamp, name, info.Size(), info.ModTime().UnixNano())
	if crc32.ChecksumIEEE([]byte(name))%packEvery == 0 {
		return s.endPack()
	}
	return nil
}

func (s *scan) endPack() error {
	if len(s.files) == 0 {
		return nil
	}
	o, stamp := s.origin, hashOf([]byte(s.stamp.String()))
	if o.hashes[stamp] == "" {
		data, err := o.read(s.files)
		if err != nil {
			return err
		}
		o.hashes[stamp] = hashOf(data)
	}
	pack := Pack{Hash: o.hashes[stamp], Files: s.files}
	o.packs[pack.Hash], s.manifest.Packs = pack, append(s.manifest.Packs, pack)
	s.files, s.size = nil, 0
	s.stamp.Reset()
	return nil
}
