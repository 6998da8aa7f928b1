package differential

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

const stateName = "terraform.tfstate"

type stateFile struct {
	// Meta is all that an encrypted file shows: its key providers.
	Meta    map[string][]byte
	Outputs map[string]struct {
		Value, Type json.RawMessage
		Sensitive   bool
	}
	Resources []struct {
		Module, Mode, Type, Name, Provider string
		Instances                          []instance
	}
	Checks []struct {
		Address string `json:"config_addr"`
		Status  string
		Objects []json.RawMessage
	} `json:"check_results"`
}

type instance struct {
	Key                  json.RawMessage `json:"index_key"`
	Status, Deposed      string
	Provider             string
	Version              int `json:"schema_version"`
	Attributes, Identity json.RawMessage
	Sensitive            []json.RawMessage `json:"sensitive_attributes"`
	Private              []byte
	Dependencies         []string
	CreateBeforeDestroy  bool `json:"create_before_destroy"`
}

// storedFacts says how state files and logs differ from the previous step's.
func (p *player) storedFacts() []string {
	stored := p.readStored()
	var facts []string
	for name, content := range stored {
		if p.stored[name] != content {
			facts = append(facts, "stores "+name+" "+content)
		}
	}
	for name := range p.stored {
		if _, ok := stored[name]; !ok {
			facts = append(facts, "stores no more "+name)
		}
	}
	p.stored = stored
	slices.Sort(facts)
	return facts
}

func (p *player) readStored() map[string]string {
	stored := map[string]string{}
	if p.engine.fleet != nil {
		p.readState(stored, "", p.exec(nil, "state", "pull").OK().Stdout)
	}
	p.check(filepath.WalkDir(p.project.Dir, func(path string, entry fs.DirEntry, err error) error {
		name := filepath.ToSlash(strings.TrimPrefix(path, p.project.Dir+string(filepath.Separator)))
		switch {
		case err != nil:
			return err
		case entry.Name() == ".terraform":
			return fs.SkipDir
		case name == stateName:
			p.readState(stored, "", p.project.Read(name))
		case strings.HasSuffix(name, ".tfstate"):
			p.readState(stored, name+": ", p.project.Read(name))
		case strings.HasSuffix(name, ".log"):
			stored["file "+name] = fmt.Sprintf("%q", p.project.Read(name))
		}
		return nil
	}))
	return stored
}

func (p *player) readState(stored map[string]string, prefix, text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	var state stateFile
	p.check(json.Unmarshal([]byte(text), &state))
	for provider := range state.Meta {
		stored[prefix+"a key from "+provider] = "for its encryption"
	}
	for name, o := range state.Outputs {
		stored[prefix+"output "+name] = p.outputValue(name, o.Value) + field("type", p.canonical(o.Type)) + flagField("sensitive", o.Sensitive)
	}
	for _, c := range state.Checks {
		stored[prefix+"check "+c.Address] = c.Status + field("objects", p.sortedJSON(c.Objects)...)
	}
	for _, r := range state.Resources {
		address := r.Type + "." + r.Name
		if r.Mode == "data" {
			address = "data." + address
		}
		if r.Module != "" {
			address = r.Module + "." + address
		}
		for _, i := range r.Instances {
			provider := strings.Replace(p.scrub(cmp.Or(i.Provider, r.Provider)), `provider["registry.opentofu.org/hashicorp/`, `["`, 1)
			stored[prefix+address+p.suffix(i)] = p.attributes(i.Attributes) + field("provider", provider) + p.metadata(i)
		}
	}
}

// suffix tells an object from the others of its resource. The key of a deposed
// object is random, so its id stands in.
func (p *player) suffix(i instance) string {
	var suffix string
	if len(i.Key) > 0 {
		suffix = "[" + p.canonical(i.Key) + "]"
	}
	if i.Deposed != "" {
		suffix += " deposed " + p.identity(i.Attributes).ID
	}
	return suffix
}

func (p *player) metadata(i instance) string {
	var private string
	if len(i.Private) > 0 {
		private = p.canonical(i.Private)
	}
	var identity string
	if p.identities && len(i.Identity) > 0 {
		identity = p.canonical(i.Identity)
	}
	return field("version", fmt.Sprint(i.Version)) + field("identity", identity) + field("status", i.Status) +
		field("sensitive", p.sensitivePaths(i.Sensitive)...) + field("private", private) +
		field("after", slices.Sorted(slices.Values(i.Dependencies))...) + flagField("create-before-destroy", i.CreateBeforeDestroy)
}

func (p *player) sensitivePaths(stored []json.RawMessage) []string {
	paths := make([]string, len(stored))
	for i, raw := range stored {
		var steps []struct {
			Type  string
			Value json.RawMessage
		}
		p.check(json.Unmarshal(raw, &steps))
		for _, s := range steps {
			if s.Type == "get_attr" {
				paths[i] += "." + strings.Trim(string(s.Value), `"`)
			} else {
				paths[i] += "[" + p.canonical(s.Value) + "]"
			}
		}
	}
	slices.Sort(paths)
	return paths
}

type identity struct{ ID, Name string }

func (p *player) identity(values json.RawMessage) (id identity) {
	if len(values) > 0 {
		p.check(json.Unmarshal(values, &id))
	}
	return id
}
