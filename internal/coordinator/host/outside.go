package host

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// This file is the door through which a program takes things from outside the run.

// recorded holds the values that any owner of the run has recorded.
type recorded struct {
	byKey map[string][]byte
	// first gives, by digest, the key under which this owner first recorded a long
	// value. A file that a thousand resources read is thus stored once.
	first map[[sha256.Size]byte]string
}

// longValue is the length from which a value is looked for among the earlier ones.
const longValue = 256

func newRecorded(earlier map[string][]byte) recorded {
	if earlier == nil {
		earlier = map[string][]byte{}
	}
	return recorded{byKey: earlier, first: map[[sha256.Size]byte]string{}}
}

// add keeps a value, and returns it as the journal is to have it.
func (r recorded) add(key string, data []byte) *journal.Value {
	if len(data) >= longValue {
		digest := sha256.Sum256(data)
		if twin, ok := r.first[digest]; ok {
			r.byKey[key] = r.byKey[twin]
			return &journal.Value{Key: key, SameAs: twin}
		}
		r.first[digest] = key
	}
	r.byKey[key] = data
	return &journal.Value{Key: key, Data: data}
}

func (h *host) Record(key string, take func() []byte) []byte {
	if !h.start.Run.Resumable {
		return take()
	}
	key = h.scoped(key)
	if data, ok := h.recorded.byKey[key]; ok {
		return data
	}
	data := take()
	h.record(h.recorded.add(key, data))
	return data
}

// record does not wait for the commit: the driver lets nothing overtake it.
func (h *host) record(value *journal.Value) {
	h.post(Request{ID: h.await(func(Reply) {}), Record: value})
}

// recordRead makes a Read that has a key, unless an earlier owner has its outcome.
func (h *host) recordRead(c engine.Call, done func(engine.Outcome)) {
	// The prefix keeps the keys of calls apart from those given to Record.
	key := "\x00" + h.scoped(c.Key)
	if data, ok := h.recorded.byKey[key]; ok {
		var outcome engine.Outcome
		if err := wire.Unmarshal(data, &outcome); err != nil {
			panic("the recorded outcome of " + c.Address + " cannot be read: " + err.Error())
		}
		h.later(func() { done(outcome) })
		return
	}
	c.Key = ""
	h.Call(c, func(outcome engine.Outcome) {
		if outcome.Status != engine.NotStarted {
			data, _ := wire.Marshal(outcome) // strings and bytes always encode
			h.record(&journal.Value{Key: key, Data: data})
		}
		done(outcome)
	})
}

func (h *host) Now() time.Time      { return h.cfg.Now() }
func (h *host) Random() io.Reader   { return h.cfg.Random }
func (h *host) Files() engine.Files { return files{h} }

func (h *host) ReadStack(name string) (map[string][]byte, error) {
	found, err := h.read(ReadStack, name)
	if len(found.Records) > 0 {
		h.noteNeed(name)
	}
	return found.Records, err
}

// files implements engine.Files.
type files struct{ host *host }

func (f files) ReadFile(path string) ([]byte, error) {
	found, err := f.host.read(ReadFile, path)
	return found.Data, err
}

func (f files) Stat(path string) (engine.FileKind, error) {
	found, err := f.host.read(StatFile, path)
	return found.Kind, err
}

func (f files) List(dir string) ([]string, error) {
	found, err := f.host.read(ListFiles, dir)
	return found.Paths, err
}

func (h *host) read(op ReadOp, name string) (Found, error) {
	if op != ReadStack {
		name = engine.InFolder(h.folder, name)
	}
	reply, ok := h.block(Request{Read: &Read{Op: op, Name: name}})
	switch {
	case !ok:
		return Found{}, errors.New("this coordinator no longer has the run")
	case reply.Found.Missing:
		return Found{}, missingError(reply.Error)
	case reply.Error != "":
		return Found{}, errors.New(reply.Error)
	}
	return *reply.Found, nil
}

// missingError is an fs.ErrNotExist in the words of the machine that looked.
type missingError string

func (e missingError) Error() string        { return string(e) }
func (e missingError) Is(target error) bool { return target == fs.ErrNotExist }
