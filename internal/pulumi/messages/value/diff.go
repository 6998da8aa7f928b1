package value

import (
	"math"
	"slices"
)

// Change is one difference between two sets of properties. A value that is
// missing is nil, as is one that is null.
type Change struct {
	Path     Path
	Old, New any
}

// Changes lists the differences in the order of their paths. It does not look
// into secrets, and compares assets by their hashes.
func Changes(olds, news Map) []Change {
	return appendChanges(nil, nil, With(olds, nil), With(news, nil))
}

// Equal reports whether there are no Changes.
func Equal(a, b Map) bool { return len(Changes(a, b)) == 0 }

func appendChanges(out []Change, path Path, old, new any) []Change {
	oldMap, wasMap := Object(old)
	newMap, isMap := Object(new)
	oldList, wasList := old.([]any)
	newList, isList := new.([]any)
	switch {
	case wasMap && isMap:
		for _, k := range Keys(oldMap, newMap) {
			out = appendChanges(out, append(path, k), oldMap[k], newMap[k])
		}
	case wasList && isList:
		before := len(out)
		for i := range max(len(oldList), len(newList)) {
			out = appendChanges(out, append(path, i), at(oldList, i), at(newList, i))
		}
		if len(out) == before && len(oldList) != len(newList) {
			out = append(out, Change{slices.Clone(path), old, new})
		}
	case wasMap || isMap || wasList || isList || !sameLeaf(old, new):
		out = append(out, Change{slices.Clone(path), old, new})
	}
	return out
}

func at(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return nil
}

func sameLeaf(a, b any) bool {
	if Sig(a) != Sig(b) {
		return false
	}
	if Sig(a) == "" {
		x, isNumber := a.(float64)
		y, _ := b.(float64)
		return a == b || isNumber && math.IsNaN(x) && math.IsNaN(y)
	}
	fields := Keys(a.(Map), b.(Map))
	switch Sig(a) {
	case SigAsset, SigArchive:
		fields = []string{"hash"}
	case SigReference:
		fields = []string{"urn", "id"}
	}
	return !slices.ContainsFunc(fields, func(k string) bool {
		return len(appendChanges(nil, nil, a.(Map)[k], b.(Map)[k])) > 0
	})
}
