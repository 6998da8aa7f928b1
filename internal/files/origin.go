package files

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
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

// Origin serves the user's files. It is safe for concurrent use.
type Origin struct {
	disk userfiles.Disk

	mu sync.Mutex
	// hashes remembers packs by their files' names, sizes and times.
	hashes map[string]string
	packs  map[string]Pack
}

// NewOrigin serves a folder, and any file that its configuration names.
func NewOrigin(dir, home string) *Origin {
	return &Origin{disk: userfiles.Disk{Dir: dir, Home: home}, hashes: map[string]string{}, packs: map[string]Pack{}}
}

// Serve answers a coordinator's Request.
func (o *Origin) Serve(in *rpc.Incoming) (resp Response, err error) {
	var req Request
	if err := in.Decode(&req); err != nil {
		return resp, err
	}
	switch req.Op {
	case opRead:
		resp.Data, err = o.disk.ReadFile(req.Name)
	case opStat:
		resp.FileKind, err = o.disk.Stat(req.Name)
	case opList:
		resp.Paths, err = o.disk.List(req.Name)
	case opManifest:
		resp.Manifest, err = o.manifest()
	case opPack:
		o.mu.Lock()
		pack := o.packs[req.Name]
		o.mu.Unlock()
		if resp.Data, err = o.read(slices.Clone(pack.Files)); hashOf(resp.Data) != req.Name {
			return Response{}, errChanged
		}
	default:
		err = fmt.Errorf("this release of the CLI does not know the request %q %q", in.Kind, req.Op)
	}
	return resp, err
}

var errChanged = fmt.Errorf("files of the workspace changed while they were being sent: %w", fs.ErrNotExist)

// read returns the files' contents, and corrects their sizes.
func (o *Origin) read(files []File) (data []byte, err error) {
	for i, f := range files {
		if f.Dir {
			continue
		}
		content, err := os.ReadFile(filepath.Join(o.disk.Dir, filepath.FromSlash(f.Path)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w; if the workers do not need it, name it in %s", err, ignoreFile)
		}
		files[i].Size, data = int64(len(content)), append(data, content...)
	}
	return data, nil
}

func (o *Origin) manifest() (*Manifest, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ignored, err := readIgnores(o.disk.Dir)
	if err != nil {
		return nil, err
	}
	top, err := os.Stat(o.disk.Dir)
	if err != nil {
		return nil, err
	}
	s := &scan{origin: o, ignored: ignored}
	if err := s.folder(".", []fs.FileInfo{top}); err != nil {
		return nil, err
	}
	return &s.manifest, s.endPack()
}

type scan struct {
	origin   *Origin
	ignored  ignores
	manifest Manifest
	count    int
	total    int64
	// The pack being filled.
	files []File
	size  int64
	stamp strings.Builder
}

func (s *scan) folder(dir string, above []fs.FileInfo) error {
	root := s.origin.disk.Dir
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; if the workers do not need it, name it in %s", err, ignoreFile)
	}
	if len(entries) == 0 && dir != "." {
		s.files = append(s.files, File{Path: dir, Dir: true})
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := os.Stat(filepath.Join(root, name))
		switch {
		case err != nil || s.ignored.match(name, info.IsDir()):
			// What cannot be followed, such as an editor's lock, cannot be read here either.
			continue
		case info.Mode().IsRegular():
			err = s.file(name, info)
		case info.IsDir() && !slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
			err = s.folder(name, append(above, info))
		}
		if err != nil {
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
	s.files, s.size = append(s.files, File{Path: name, Size: info.Size(), Exec: info.Mode()&0o100 != 0}), s.size+info.Size()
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
