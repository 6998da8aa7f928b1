package program

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/graph"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// objectID names a current or deposed object.
type objectID struct {
	addr    addrs.Instance
	deposed string
}

func (id objectID) compare(o objectID) int {
	return cmp.Or(id.addr.Compare(o.addr), strings.Compare(id.deposed, o.deposed))
}

// stack is the state as the run has it: the stored records, with the edits that
// planning made to them.
type stack struct {
	records map[string][]byte
	// edits holds the records that differ; nil stands for one that is deleted.
	edits map[string][]byte
	// An object that has moved bears its old address until it has been planned.
	objects map[objectID]*tfstate.Object
	outputs map[string]*tfstate.Output
	meta    tfstate.Meta
	// counted says that the run has raised the serial.
	counted bool

	config    *config.Config
	required  map[string][]string
	providers map[string]addrs.ProviderConfig
	// words holds one copy of the strings that many objects repeat.
	words map[string]string
}

func readStack(records map[string][]byte, root *config.Config) (*stack, error) {
	s := &stack{
		records: records, edits: map[string][]byte{},
		objects: make(map[objectID]*tfstate.Object, len(records)), outputs: map[string]*tfstate.Output{},
		config: root, required: root.Requirements(), providers: map[string]addrs.ProviderConfig{}, words: map[string]string{},
	}
	for key, record := range records {
		if err := s.read(key, record); err != nil {
			return nil, fmt.Errorf("record %q: %w", key, err)
		}
	}
	return s, nil
}

// clone gives a stack that later edits of this one leave as it is.
func (s *stack) clone() *stack {
	c := *s
	c.edits, c.objects, c.outputs = maps.Clone(s.edits), maps.Clone(s.objects), maps.Clone(s.outputs)
	return &c
}

func (s *stack) read(key string, record []byte) (err error) {
	switch {
	case key == tfstate.MetaKey:
		s.meta, err = tfstate.DecodeMeta(record)
	case tfstate.IsObjectKey(key):
		return s.readObject(record)
	case tfstate.IsOutputKey(key):
		o, err := tfstate.DecodeOutput(record)
		if err != nil {
			return err
		}
		s.outputs[o.Name] = o
	case key != tfstate.ChecksKey:
		return errors.New("it is not a record of a Terraform stack")
	}
	return err
}

func (s *stack) readObject(record []byte) error {
	o, err := tfstate.DecodeObject(record)
	if err != nil {
		return err
	}
	if _, err := s.provider(o.Provider); err != nil {
		return err
	}
	o.Provider = s.word(o.Provider)
	for i, name := range o.Dependencies {
		o.Dependencies[i] = s.word(name)
	}
	s.objects[objectID{o.Address, o.Deposed}] = o
	return nil
}

// provider gives the configuration that a record's provider stands for.
func (s *stack) provider(stored string) (addrs.ProviderConfig, error) {
	if p, ok := s.providers[stored]; ok {
		return p, nil
	}
	p, err := addrs.ParseProviderConfig(stored)
	if err != nil {
		return p, err
	}
	p.Provider = tfstate.AdoptProvider(p.Provider, func(p addrs.Provider) bool {
		_, ok := s.required[p.String()]
		return ok
	})
	s.providers[stored] = p
	return p, nil
}

// providerKey gives the instance of its provider that an object was last seen by.
func (s *stack) providerKey(id objectID) addrs.Key {
	if o := s.objects[id]; o != nil {
		p, _ := s.provider(o.Provider) // It was parsed when the record was read, or spelled by this run.
		return p.Key
	}
	return addrs.NoKey
}

func (s *stack) word(w string) string {
	if kept, ok := s.words[w]; ok {
		return kept
	}
	s.words[w] = w
	return w
}

// replay makes the edits of a plan that another process worked out.
func (s *stack) replay(writes []engine.Write) error {
	for _, w := range writes {
		if old, err := tfstate.DecodeObject(s.records[w.Key]); err == nil && tfstate.IsObjectKey(w.Key) {
			delete(s.objects, objectID{old.Address, old.Deposed})
		}
		if s.write(w); len(w.Value) > 0 && tfstate.IsObjectKey(w.Key) {
			if err := s.readObject(w.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stack) current(addr addrs.Instance) *tfstate.Object { return s.objects[objectID{addr: addr}] }

func (s *stack) write(w engine.Write) {
	if bytes.Equal(s.records[w.Key], w.Value) {
		delete(s.edits, w.Key)
	} else {
		s.edits[w.Key] = w.Value
	}
}

// differs reports whether a write would change anything.
func (s *stack) differs(w engine.Write) bool {
	record, edited := s.edits[w.Key]
	if !edited {
		record = s.records[w.Key]
	}
	return !bytes.Equal(record, w.Value)
}

func (s *stack) put(o *tfstate.Object) {
	s.objects[objectID{o.Address, o.Deposed}] = o
	s.write(o.Put())
}

func (s *stack) remove(id objectID) {
	delete(s.objects, id)
	s.write(engine.Write{Key: tfstate.ObjectKey(id.addr, id.deposed)})
}

// move gives objects new addresses. Their new records are written as they are planned.
func (s *stack) move(to map[addrs.Instance]addrs.Instance) {
	moving := map[objectID]*tfstate.Object{}
	for id, o := range s.objects {
		if addr, ok := to[id.addr]; ok {
			moving[objectID{addr, id.deposed}] = o
			s.remove(id)
		}
	}
	maps.Copy(s.objects, moving)
}

// writes lists the edits in order of key.
func (s *stack) writes() []engine.Write {
	writes := make([]engine.Write, 0, len(s.edits))
	for _, key := range slices.Sorted(maps.Keys(s.edits)) {
		writes = append(writes, engine.Write{Key: key, Value: s.edits[key]})
	}
	return writes
}

// edited gives all records with the edits made.
func (s *stack) edited() map[string][]byte {
	all := make(map[string][]byte, len(s.records))
	maps.Copy(all, s.records)
	maps.Copy(all, s.edits)
	maps.DeleteFunc(all, func(_ string, record []byte) bool { return len(record) == 0 })
	return all
}

// basis is a digest of the stack as the run found it. It leaves out the serial,
// which also grows when a state file is written again with the same content.
func (s *stack) basis(pending map[string]engine.Pending) []byte {
	h := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(s.records)) {
		if key != tfstate.MetaKey {
			fmt.Fprintf(h, "%q %d ", key, len(s.records[key]))
			h.Write(s.records[key])
		}
	}
	for _, address := range slices.Sorted(maps.Keys(pending)) {
		fmt.Fprintf(h, "%q %q ", address, pending[address].ImportID)
	}
	return h.Sum(nil)
}

func (s *stack) leftover(id objectID) graph.Leftover {
	// It was parsed when the record was read, or spelled by this run.
	p, _ := s.provider(s.objects[id].Provider)
	return graph.Leftover{Addr: id.addr.Config(), Provider: p.Block()}
}

// leftovers lists the resources that have objects but no block.
func (s *stack) leftovers() []graph.Leftover {
	declared := map[graph.Leftover]bool{}
	for id := range s.objects {
		l := s.leftover(id)
		if _, seen := declared[l]; !seen {
			declared[l] = s.config.Resource(l.Addr) != nil
		}
	}
	maps.DeleteFunc(declared, func(_ graph.Leftover, is bool) bool { return is })
	return slices.SortedFunc(maps.Keys(declared), func(a, b graph.Leftover) int {
		return cmp.Or(a.Addr.Compare(b.Addr), strings.Compare(a.Provider.String(), b.Provider.String()))
	})
}

// owner finds the node that an object belongs to, or nil.
func (r *run) owner(id objectID) *graph.Node {
	if n := r.graph.Declared(id.addr.Config()); n != nil || r.stack.objects[id] == nil {
		return n
	}
	return r.graph.Leftover(r.stack.leftover(id))
}

// deposedKey is the key that this run gives to the object that it deposes at an address.
func (r *run) deposedKey(addr addrs.Instance) string {
	for try := 0; ; try++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", r.host.Run().ID, addr, try))
		if key := fmt.Sprintf("%x", sum[:4]); r.stack.objects[objectID{addr, key}] == nil {
			return key
		}
	}
}
