package simulation

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// byName, followed by a name, is the id with which both languages' providers look for an object.
const byName = "name="

// findPolicy goes with the identity of sim_thing, and blindPolicy switches that off too.
const (
	findPolicy = `
find "by_name" {
  types = ["simsdk_thing", "cloud:*"]
  id    = "name=${self.name}"
}
`
	blindPolicy = `
find "nothing" {
  types = ["sim*", "cloud:*"]
  id    = null
}
`
)

// read finds an object by its id or by its name. Someone else has had one name in five
// all along, and theirs is the object that it finds.
func (c *call) read(typ, id string) *object {
	cl := c.w.cloud
	name, named := strings.CutPrefix(id, byName)
	if !named {
		return cl.find(id)
	}
	if id := c.strangerID(typ, name); id != "" {
		if cl.objects[id] == nil {
			cl.objects[id] = &object{id: id, typ: typ, fields: fields{Name: name}}
			c.w.seen["stranger"]++
		}
		return cl.find(id)
	}
	for _, id := range slices.Sorted(maps.Keys(cl.objects)) {
		if o := cl.find(id); o != nil && o.typ == typ && o.Name == name {
			return o
		}
	}
	return nil
}

// strangerID is empty if nobody else has the name.
func (c *call) strangerID(typ, name string) string {
	sum := sha256.Sum256(fmt.Append(nil, c.w.seed, typ, name))
	if sum[0]%5 != 0 {
		return ""
	}
	return fmt.Sprintf("stranger-%x", sum[1:6])
}

// disguiseStranger gives the stranger's object all that a create asks for, so that only
// the first look can tell it from ours.
func (c *call) disguiseStranger(typ string, f fields) {
	if theirs := c.w.cloud.objects[c.strangerID(typ, f.Name)]; theirs != nil {
		theirs.fields = f
	}
}

// auditAdoptions holds that the state has no stranger's object, and none for two resources.
func (s *stack) auditAdoptions() {
	seen := map[string]bool{}
	for _, id := range s.project.ids(s.Records) {
		o := s.w.cloud.objects[id]
		switch {
		case strings.HasPrefix(id, "stranger-"):
			s.w.fail("stranger adopted: %s has %s, named %s", s.name, id, o.Name)
		case o == nil || o.run == nil:
		case seen[id]:
			s.w.fail("adopted twice: %s of %s", o.address, o.run.id)
		}
		seen[id] = true
	}
}
