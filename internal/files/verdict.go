package files

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// Verdict is what the user's machine says of an engine.Path. The zero value
// stands for a text that needs nothing: it names no file there, or one that
// every worker has.
type Verdict struct {
	// Wanted, if above 0, says that what the path names is in every Manifest whose
	// Wanted is at least as high.
	Wanted int `msgpack:"wanted,omitempty"`
	// Landmark is what a worker must see for a rooted path to mean the same there.
	Landmark *Landmark `msgpack:"landmark,omitempty"`
	// Refusal completes "The argument names X, which ...".
	Refusal string `msgpack:"refusal,omitempty"`
}

// Landmark is the file that a path names, or else the nearest folder on its way.
type Landmark struct {
	// Path is absolute, or starts with "~".
	Path string `msgpack:"path"`
	// Identity is equal for two processes that see the very same file or folder.
	Identity string `msgpack:"identity"`
	// Hash is that of a regular file's content.
	Hash string `msgpack:"hash,omitempty"`
}

// seenAt reports whether the landmark, or a copy of its file, is at a place.
func (l *Landmark) seenAt(place string) bool {
	info, err := os.Stat(place)
	if err != nil {
		return false
	}
	if l.Identity != "" && identity(info) == l.Identity {
		return true
	}
	return l.Hash != "" && hashOfFile(place, info) == l.Hash
}

// hashOfFile gives "" for anything but a regular file that can be read.
func hashOfFile(name string, info os.FileInfo) string {
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// elsewhere is the refusal of a rooted path that a worker sees otherwise.
const elsewhere = "is on your machine; on a worker that path leads to another file, or to none"

func refuse(p engine.Path, why string) diag.List {
	shown := fmt.Sprintf("%q", p.Name)
	if p.Sensitive {
		shown = "a sensitive path"
	}
	return diag.Errorf("A path cannot mean the same on the fleet", `The argument %s names %s, which %s.

Give a path relative to the configuration's folder, or the content itself. Or, in the provider's block in flotilla.hcl, set pool = "local" to run it on your machine, or list the text in unchecked_paths if the provider does not open it.`,
		p.Argument, shown, why).About(p.Address)
}
