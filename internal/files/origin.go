package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
)

// Origin serves the user's files. It is safe for concurrent use.
type Origin struct {
	disk userfiles.Disk
	// root is the folder's path without links.
	root string

	mu sync.Mutex
	// hashes remembers packs by their files' names, sizes and times.
	hashes map[string]string
	packs  map[string]Pack
	// wanted holds the files and folders that arguments name and the folder's copy
	// would lack, and ways the folders through which those names lead.
	wanted, ways map[string]bool
	// consulted holds what MayRead was told.
	consulted map[string]bool
	withheld  bool
	// nested holds what Nest was told.
	nested []string
	// secretFiles holds what Withhold was told.
	secretFiles []fs.FileInfo
}

// NewOrigin serves a folder, and any file that its configuration names.
func NewOrigin(dir, home string) *Origin {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		root = dir // reading the folder will say what is wrong with it
	}
	return &Origin{
		disk: userfiles.Disk{Dir: dir, Home: home}, root: root, hashes: map[string]string{}, packs: map[string]Pack{},
		wanted: map[string]bool{}, ways: map[string]bool{}, consulted: map[string]bool{},
	}
}

// Serve answers a coordinator's Request.
func (o *Origin) Serve(in *rpc.Incoming) (resp Response, err error) {
	var req Request
	if err := in.Decode(&req); err != nil {
		return resp, err
	}
	if req.Op == opRead || req.Op == opStat || req.Op == opList {
		o.MayRead(req.Name)
	}
	switch req.Op {
	case opExamine:
		resp.Verdicts, err = o.examine(req.Paths)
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
		content, err := os.ReadFile(filepath.Join(o.root, filepath.FromSlash(f.Path)))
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
	s, err := o.scan()
	if err != nil {
		return nil, err
	}
	return &s.manifest, nil
}

// Nest names folders below the origin's whose own rules say what is left out of them.
func (o *Origin) Nest(folders []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.nested = folders
}

// MayRead notes files and folders that a run has read, or may yet read.
func (o *Origin) MayRead(names ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range names {
		o.consulted[path.Clean(filepath.ToSlash(name))] = true
	}
}

// Suffices reports whether the manifest answers all that MayRead was told as this
// machine would, so that the run can do without it.
func (o *Origin) Suffices() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.consulted) == 0 {
		return true
	}
	s, err := o.scan()
	if err != nil {
		return false
	}
	for name := range o.consulted {
		if !filepath.IsLocal(name) || engine.Rooted(name) || covers(s.rules.byUser, name) || covers(s.rules.byDefault, name) || o.withholds(name) {
			return false
		}
		if slices.ContainsFunc(s.ignored, func(ignored string) bool { return name == "." || within(ignored, name) }) {
			return false
		}
	}
	return true
}
