package localstate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

const markerFormat = 1

// point is a moment at which the file and the store agreed.
type point struct {
	// File is the hash of the file's bytes, and Records that of the store's records.
	File    string `json:"file"`
	Records string `json:"records"`
	// Pending is the hash of the pending creates, which both sides have.
	Pending  string `json:"pending,omitempty"`
	Revision int64  `json:"revision"`
	Lineage  string `json:"lineage"`
	Serial   uint64 `json:"serial"`
}

// origin is the point of a stack that has never been written.
func origin() point { return point{File: hashFile(nil), Records: hashRecords(nil)} }

type marker struct {
	Format int   `json:"format"`
	Agreed point `json:"agreed"`
	// Writing is set while the file is being replaced, so that after a crash the
	// new file is known for our own.
	Writing *point `json:"writing,omitempty"`
	// Open says that a command began and has not ended, so the store may be ahead.
	Open bool `json:"open,omitempty"`
	// Pushed says that the file was brought over from a remote backend, which has not
	// followed it since. It is set only in stores from before backends were supported.
	Pushed bool `json:"pushed,omitempty"`
	// Checkout identifies the folder that last used the stack.
	Checkout string `json:"checkout,omitempty"`
}

func (l Location) markerPath() string {
	return filepath.Join(l.Store.Dir, "tfstate", url.QueryEscape(l.Stack)+".json")
}

// readMarker takes a damaged marker for none: both sides then count as moved,
// which loses nothing.
func (l Location) readMarker() (m marker, found bool, err error) {
	text, err := os.ReadFile(l.markerPath())
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return m, false, err
	case json.Unmarshal(text, &m) != nil:
		return marker{Agreed: origin()}, false, nil
	case m.Format > markerFormat:
		return m, false, fmt.Errorf("%s has format %d, from a newer Flotilla; this one reads up to format %d", l.markerPath(), m.Format, markerFormat)
	}
	return m, true, nil
}

func (l Location) writeMarker(m marker) error {
	m.Format = markerFormat
	m.Checkout = l.checkout()
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := l.makeMarkerFolder(); err != nil {
		return err
	}
	return atomicfile.Write(l.markerPath(), text, 0o600)
}

func (l Location) makeMarkerFolder() error {
	if err := l.Store.Make(); err != nil {
		return err
	}
	return os.MkdirAll(filepath.Dir(l.markerPath()), 0o700)
}

func hashFile(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// hashRecords leaves out the lineage and serial, which the file keeps.
func hashRecords(records map[string][]byte) string {
	h := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if key != tfstate.MetaKey {
			fmt.Fprintf(h, "%d %d %s", len(key), len(records[key]), key)
			h.Write(records[key])
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}

func hashPending(list []engine.Pending) string {
	if len(list) == 0 {
		return ""
	}
	var lines []string
	for _, p := range list {
		lines = append(lines, fmt.Sprintf("%q %q %q\n", p.Address, p.Run, p.ImportID))
	}
	slices.Sort(lines)
	return hashFile([]byte(strings.Join(lines, "")))
}

// pointOf describes a file that holds a state, and the revision at which the store has it.
func pointOf(text []byte, state *tfstate.State, records map[string][]byte, revision int64) point {
	return point{
		File: hashFile(text), Records: hashRecords(records), Pending: hashPending(state.Pending),
		Revision: revision, Lineage: state.Meta.Lineage, Serial: state.Meta.Serial,
	}
}
