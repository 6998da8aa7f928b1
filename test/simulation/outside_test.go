package simulation

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/host"
)

// outside is what programs read beyond their configuration. It never gives one value
// twice, so a value that is taken again after a takeover shows.
type outside struct{ taken uint64 }

// takenValue matches all that outside gives, once a program has made text of it.
var takenValue = regexp.MustCompile(`fresh-\d{6}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|2033-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

func (o *outside) next() uint64 {
	o.taken++
	return o.taken
}

func (o *outside) text() string { return fmt.Sprintf("fresh-%06d", o.next()) }

func (o *outside) now() time.Time { return time.Unix(2e9+int64(o.next()), 0) }

// Read is the source of chance.
func (o *outside) Read(p []byte) (int, error) {
	clear(p)
	copy(p, binary.LittleEndian.AppendUint64(nil, o.next()))
	return len(p), nil
}

// read finds every file. Only note.txt stays the same.
func (o *outside) read(r host.Read) host.Found {
	if strings.HasSuffix(r.Name, "note.txt") {
		return host.Found{Data: []byte("note")}
	}
	return host.Found{Data: []byte(o.text())}
}
