package holder

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
)

// readers is how many entries are read at once.
const readers = 16

// chain is one holder's part of the journal, as a listing found it.
type chain struct {
	id string
	// entries holds the holder's own, by number, and seals those of later holders.
	entries map[int]entry
	seals   map[int]bool
	// last is the highest number in entries, or -1.
	last int
	// folded says that a document has held the chain, so that only its seals still matter.
	folded bool
	// names lists all its objects, and age is that of the newest.
	names []string
	age   time.Duration
	// silent is the age of the newest that is not a seal.
	silent time.Duration
}

func (c *chain) closed() bool { return c.entries[c.last].Closed }

// ended reports whether the chain can get no more entries.
func (c *chain) ended() bool { return c.folded || c.last < 0 || c.closed() || c.seals[c.last+1] }

// first is the number from which the entries have no gap. Those before it are left over from a trim.
func (c *chain) first() int {
	number := c.last + 1
	for {
		if _, there := c.entries[number-1]; !there {
			return number
		}
		number--
	}
}

// marks lists, oldest first, the marks whose entries are all there.
func (c *chain) marks() (marks []*mark) {
	first := c.first()
	for number := first; number <= c.last; number++ {
		if m := c.entries[number].Mark; m != nil && m.From >= first {
			marks = append(marks, m)
		}
	}
	return marks
}

func (c *chain) editsFrom(number int) (edits []edit) {
	for ; number <= c.last; number++ {
		edits = append(edits, c.entries[number].Edits...)
	}
	return edits
}

// scanner reads the journal. An entry never changes, so it reads each once.
type scanner struct {
	objects backend.Objects
	format  Format
	// own is the chain of the holder who reads, if any.
	own  string
	mu   sync.Mutex
	read map[string]entry
}

func newScanner(objects backend.Objects, format Format, own string) *scanner {
	return &scanner{objects: objects, format: format, own: own, read: map[string]entry{}}
}

// scan returns the chains in the order of their ids.
func (s *scanner) scan(ctx context.Context) ([]*chain, error) {
	for tries := 1; ; tries++ {
		chains, err := s.scanOnce(ctx)
		// An entry that was listed has been trimmed since.
		if !errors.Is(err, fs.ErrNotExist) || tries == 20 {
			return chains, err
		}
	}
}

func (s *scanner) scanOnce(ctx context.Context) ([]*chain, error) {
	listing, err := s.objects.List(ctx)
	if err != nil {
		return nil, err
	}
	chains := map[string]*chain{}
	for _, object := range listing {
		id, number := parseName(object.Name)
		if id == "" {
			continue
		}
		if chains[id] == nil {
			chains[id] = &chain{id: id, entries: map[int]entry{}, seals: map[int]bool{}, last: -1, age: math.MaxInt64, silent: math.MaxInt64}
		}
		c := chains[id]
		c.names = append(c.names, object.Name)
		c.age = min(c.age, object.Age)
		c.folded = c.folded || number < 0
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, object := range listing {
		id, number := parseName(object.Name)
		c := chains[id]
		// Of a folded chain a few seals remain. More than those is what a crash has left.
		if c != nil && object.Name != entryName(s.own, 0) && number >= 0 && (!c.folded || len(c.names) > 2) {
			group.Go(func() error { return s.add(ctx, c, number, object) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var sorted []*chain
	for _, id := range slices.Sorted(maps.Keys(chains)) {
		sorted = append(sorted, chains[id])
	}
	return sorted, nil
}

func (s *scanner) add(ctx context.Context, c *chain, number int, object backend.Object) error {
	s.mu.Lock()
	e, known := s.read[object.Name]
	s.mu.Unlock()
	if !known {
		data, err := s.objects.Read(ctx, object.Name)
		if err != nil {
			return err
		}
		if e, err = decodeEntry(s.format, object.Name, data); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.read[object.Name] = e
	if e.Seal {
		c.seals[number] = true
		return nil
	}
	c.entries[number] = e
	c.last = max(c.last, number)
	c.silent = min(c.silent, object.Age)
	return nil
}

// errSealed says that another holder has sealed a chain before its first use.
var errSealed = errors.New("another Flotilla command began at the same moment")

// sealOthers ends every chain but the scanner's own, and returns them as they ended.
// A seal counts only once a later listing shows it right after the chain's last entry:
// it may have gone into the gap that a trim has left.
func (s *scanner) sealOthers(ctx context.Context, mayFence func(*chain) error) ([]*chain, error) {
	seal := entry{Seal: true}.encode()
	// A holder that appends without a pause is caught only by sealing ahead of it.
	for width := 1; ; width = min(4*width, 64) {
		chains, err := s.scan(ctx)
		if err != nil {
			return nil, err
		}
		var others []*chain
		var places []string
		for _, c := range chains {
			if c.id == s.own {
				if c.folded || len(c.seals) > 0 {
					return nil, errSealed
				}
				continue
			}
			others = append(others, c)
			if c.ended() {
				continue
			}
			if err := mayFence(c); err != nil {
				return nil, err
			}
			for ahead := range width {
				places = append(places, entryName(c.id, c.last+1+ahead))
			}
		}
		if len(places) == 0 {
			return others, nil
		}
		var group errgroup.Group
		for _, name := range places {
			group.Go(func() error { return ignoring(s.objects.Create(ctx, name, seal), backend.ErrChanged) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
}

func ignoring(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// keepSeals is how long a seal waits for its holder to wake. One who sleeps for
// longer is still stopped by the lock, and by the condition on the document.
const keepSeals = 30 * 24 * time.Hour

// retire removes chains that have ended and that the document holds.
func retire(ctx context.Context, objects backend.Objects, chains []*chain) error {
	var names []string
	for _, c := range chains {
		if c.closed() || c.last < 0 && c.age > keepSeals {
			names = append(names, c.names...)
			continue
		}
		// The holder may yet repeat an append whose answer it lost, and bring an entry back.
		if !c.folded && c.last >= 0 {
			if err := ignoring(objects.Create(ctx, foldedName(c.id), entry{Seal: true}.encode()), backend.ErrChanged); err != nil {
				return err
			}
		}
		for _, number := range slices.Sorted(maps.Keys(c.entries)) {
			names = append(names, entryName(c.id, number))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return objects.Delete(ctx, names...)
}

// Purge deletes the whole journal of a state that is itself being deleted.
func Purge(ctx context.Context, state backend.State) error {
	objects := state.Beside()
	if objects == nil {
		return nil
	}
	listing, err := objects.List(ctx)
	var names []string
	for _, object := range listing {
		if id, _ := parseName(object.Name); id != "" {
			names = append(names, object.Name)
		}
	}
	if err == nil && len(names) > 0 {
		err = objects.Delete(ctx, names...)
	}
	return ignoring(err, backend.ErrDenied)
}
