package holders

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// kind is what a backend offers.
type kind int

const (
	complete kind = iota
	noJournal
	noLock
)

// addresses is few enough for commands to meet at one, and for a refusal to list all.
const addresses = 12

const tofuWho = "tofu"

type world struct {
	seed uint64
	kind kind
	// failures is the chance that a request is lost, and again that its answer is.
	failures         float64
	downFrom, downTo time.Time

	mu     sync.Mutex
	began  time.Time
	bucket bucket
	coming string
	// locker is the last command to have taken the lock.
	locker *command
	// claims counts the commands' claims, and holders is the latest that has led to a call.
	claims, holders int
	// calm ends all faults.
	calm bool

	cloud map[string]thing
	made  int
	// byTofu holds the addresses at which OpenTofu has made an object.
	byTofu map[string]bool
	// durable holds the objects that a mirror has confirmed, and committed those that an engine has stored.
	durable   map[string]bool
	committed map[string]*workingCopy

	seen     map[string]int
	log      []string
	problems []string
}

type thing struct{ address, maker string }

func (w *world) do(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) logf(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf("%9.3f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) failf(format string, args ...any) {
	w.logf(format, args...)
	w.problems = append(w.problems, fmt.Sprintf(format, args...))
}

func (w *world) isDown() bool { return time.Now().After(w.downFrom) && time.Now().Before(w.downTo) }

func (w *world) checkSoleWriter(c *command, did string) {
	if c.held < w.holders {
		w.failf("two writers: %s %s after a later command held the state", c.name, did)
	}
}

func (w *world) ended(c *command, err error) {
	w.do(func() {
		c.ended = true
		w.logf("%s: ended: %v", c.name, err)
	})
}

func addressOf(n int) string { return fmt.Sprintf("thing.n%d", n) }

func objectAt(address, id string) *tfstate.Object {
	parsed, err := addrs.ParseInstance(address)
	must(err)
	return &tfstate.Object{Address: parsed, Provider: `provider["registry.opentofu.org/hashicorp/thing"]`, Attributes: fmt.Appendf(nil, `{"id":%q}`, id)}
}

func keyOf(address string) string { return objectAt(address, "").Key() }

func idOf(record []byte) string {
	if len(record) == 0 {
		return ""
	}
	o, err := tfstate.DecodeObject(record)
	must(err)
	return o.ID()
}

// call makes an object in the cloud, or deletes the doomed one.
func (w *world) call(address, doomed, maker string) engine.Write {
	w.mu.Lock()
	defer w.mu.Unlock()
	if doomed != "" {
		w.logf("%s deletes %s", maker, doomed)
		delete(w.cloud, doomed)
		return engine.Write{Key: keyOf(address)}
	}
	w.made++
	w.byTofu[address] = w.byTofu[address] || maker == tofuWho
	id := fmt.Sprintf("%s#%d#", address, w.made)
	w.logf("%s makes %s", maker, id)
	w.cloud[id] = thing{address, maker}
	return objectAt(address, id).Put()
}

// forceUnlock is a user who breaks the lock of a Flotilla command: any, or only one that has ended.
func (w *world) forceUnlock(any bool) {
	w.do(func() {
		if w.bucket.lock != nil && w.bucket.lock.Who != tofuWho && (any || w.locker.ended) {
			w.logf("force-unlock of %s", w.locker.name)
			w.bucket.lock = nil
			if !w.locker.ended {
				w.seen["a lock broken under a live holder"]++
			}
		}
	})
}

// tofu is an apply by OpenTofu, which knows no journal, drops the pending creates and writes without a condition.
func (w *world) tofu(luck *rand.Rand) {
	var document backend.Document
	var locked bool
	w.do(func() {
		if locked = w.bucket.lock == nil; !locked {
			return
		}
		w.logf("tofu locks")
		w.bucket.lock = &backend.LockInfo{ID: "tofu", Who: tofuWho, Created: time.Now().Add(-time.Hour)}
		var err error
		if document, err = w.bucket.read(); err != nil {
			w.failf("OpenTofu cannot read the state: %v", err)
		}
	})
	if !locked {
		return
	}
	state := &tfstate.State{Meta: tfstate.Meta{Lineage: "tofu's"}}
	if len(document.Data) > 0 {
		var err error
		state, err = tfstate.Parse("the state", document.Data)
		must(err)
	}
	address := addressOf(luck.IntN(3 * addresses))
	if state.Records()[keyOf(address)] == nil {
		state.Objects = append(state.Objects, objectAt(address, idOf(w.call(address, "", tofuWho).Value)))
	}
	time.Sleep(time.Duration(luck.Int64N(int64(100 * time.Second))))
	state.Sort()
	state.Pending = nil
	state.Meta.Serial++
	data, err := state.Marshal()
	must(err)
	w.do(func() {
		w.logf("tofu writes and unlocks")
		w.bucket.document = data
		w.bucket.version++
		w.bucket.digest = digestOf(data)
		w.coming = ""
		w.bucket.lock = nil
		if len(w.bucket.objects) > 2 {
			w.seen["OpenTofu over a journal"]++
		}
	})
}

func (w *world) transcript() string { return strings.Join(w.log, "\n") }

func must(err error) {
	if err != nil {
		panic(err)
	}
}
