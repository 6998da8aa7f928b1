package holder

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
)

// change is all that one holder did to one record.
type change struct {
	// was lists the values that the record had on the way, from the first.
	was   []sum
	value []byte
}

func changesOf(edits []edit) map[string]change {
	changes := map[string]change{}
	for _, e := range edits {
		for _, w := range e.Writes {
			changes[w.Key] = change{was: append(changes[w.Key].was, w.Was), value: w.Value}
		}
	}
	return changes
}

// Conflict is an object that a Flotilla run and someone else have each changed in their own way.
type Conflict struct {
	// Name is the object's, Ours says what the run left, and Theirs what the document has.
	Name, Ours, Theirs string
}

// merge makes changes in a stack that someone else has written since. It drops no
// object of either side, and tracks none twice: where it would have to, it leaves
// the stack's side and reports a conflict.
func merge(format Format, s Stack, changes map[string]change) (conflicts []Conflict) {
	taken := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		c := changes[key]
		current := s.Records[key]
		if bytes.Equal(current, c.value) {
			continue
		}
		if slices.Contains(c.was, sumOf(current)) {
			taken[key] = c.value
			continue
		}
		ours, isObject := format.Object(key, c.value)
		theirs, exists := format.Object(key, current)
		// The later word on an output, or on one and the same object, is theirs.
		if !isObject || exists && ours.ID != "" && ours.ID == theirs.ID {
			continue
		}
		conflict := Conflict{Name: ours.Name, Ours: ours.describe(), Theirs: "nothing"}
		if exists {
			conflict.Theirs = theirs.describe()
		}
		conflicts = append(conflicts, conflict)
	}
	twins := objectsBesides(format, s, taken)
	for _, key := range slices.Sorted(maps.Keys(taken)) {
		ours, _ := format.Object(key, taken[key])
		// Of an object at two addresses one would be destroyed, and with it the other.
		if twin, found := twins[[2]string{ours.Type, ours.ID}]; found && s.Records[key] == nil {
			conflicts = append(conflicts, Conflict{Name: ours.Name, Ours: ours.describe(), Theirs: "that object as " + twin})
			continue
		}
		s.put(key, taken[key])
	}
	return conflicts
}

// objectsBesides names, by type and id, the objects whose records are not about to be replaced.
func objectsBesides(format Format, s Stack, replaced map[string][]byte) map[[2]string]string {
	if len(replaced) == 0 {
		return nil
	}
	names := map[[2]string]string{}
	for _, key := range slices.Sorted(maps.Keys(s.Records)) {
		_, goes := replaced[key]
		if o, ok := format.Object(key, s.Records[key]); ok && !goes && o.ID != "" {
			names[[2]string{o.Type, o.ID}] = o.Name
		}
	}
	return names
}

func (o Object) describe() string {
	if o.ID == "" || o.SecretID {
		return "an object of its own"
	}
	return fmt.Sprintf("id=%s", o.ID)
}
