// Package files brings the user's files to where a run needs them.
//
// The CLI is their Origin. The run's owner reads single files from it, and keeps a
// Relay of the whole folder for workers, and for itself once the CLI has gone. Each
// worker makes a Copy. The folder travels as packs of files, named by content hash.
package files

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Manifest lists a run's files: the configuration's folder, and what its arguments
// name beyond that.
type Manifest struct {
	Packs []Pack `msgpack:"packs"`
	// Folder is where the configuration is on the user's machine, with slashes and
	// no drive. A copy puts it as deep, so that ".." leads to the same files.
	Folder string `msgpack:"folder,omitempty"`
	// Wanted is as in Verdict.
	Wanted int `msgpack:"wanted,omitempty"`
}

// Pack is a run of files whose contents travel together, one after the other.
type Pack struct {
	Hash  string `msgpack:"hash"`
	Files []File `msgpack:"files"`
}

// File is a regular file or an empty folder. Links are followed where the files
// are read, so a workspace has none.
type File struct {
	// Path leads from the configuration's folder, with slashes.
	Path string `msgpack:"path"`
	Size int64  `msgpack:"size,omitempty"`
	Exec bool   `msgpack:"exec,omitempty"`
	Dir  bool   `msgpack:"dir,omitempty"`
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// each visits a pack's files with their contents, after checking the content.
func (p Pack) each(data []byte, visit func(File, []byte) error) error {
	if hashOf(data) != p.Hash {
		return fmt.Errorf("a part of the workspace does not have its hash %s", p.Hash)
	}
	for _, f := range p.Files {
		if f.Size < 0 || f.Size > int64(len(data)) {
			return fmt.Errorf("the workspace gives a wrong size for %q", f.Path)
		}
		if err := visit(f, data[:f.Size]); err != nil {
			return err
		}
		data = data[f.Size:]
	}
	return nil
}

// Request asks the CLI, or from a worker the run's owner, for files.
type Request struct {
	Run string `msgpack:"run"`
	Op  string `msgpack:"op"`
	// Name is a path, or a pack's hash.
	Name string `msgpack:"name,omitempty"`
	// Paths are to be examined.
	Paths []engine.Path `msgpack:"paths,omitempty"`
}

// Kind names the message on the wire.
func (Request) Kind() string { return "files" }

const (
	opRead     = "read"
	opStat     = "stat"
	opList     = "list"
	opManifest = "manifest"
	opPack     = "pack"
	opExamine  = "examine"
)

// Response answers a Request.
type Response struct {
	Data     []byte          `msgpack:"data,omitempty"`
	FileKind engine.FileKind `msgpack:"kind,omitempty"`
	Paths    []string        `msgpack:"paths,omitempty"`
	Manifest *Manifest       `msgpack:"manifest,omitempty"`
	// Verdicts has one for each of the request's Paths.
	Verdicts []Verdict `msgpack:"verdicts,omitempty"`
}
