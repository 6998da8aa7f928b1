package value

import (
	"slices"
	"strings"
)

// Peer lists the kinds of value that a program or provider understands.
type Peer struct {
	Secrets, References, Outputs, Unknowns bool
	// HashesOnly leaves out the content of assets, which may be large or long gone.
	HashesOnly bool
}

// Adapt returns the properties in a form that the peer understands.
func (p Peer) Adapt(m Map) Map { return RewriteMap(m, p.adapt) }

func (p Peer) adapt(v any) any {
	m, _ := v.(Map)
	switch sig := Sig(v); {
	case IsUnknown(v) && !p.Unknowns:
		return dropped{}
	case sig == SigSecret:
		inner, known := m["value"]
		if !known && !p.Unknowns {
			return dropped{}
		}
		if !p.Secrets {
			return inner
		}
	case sig == SigOutput && !p.Outputs:
		inner, known := m["value"]
		if !known {
			inner = p.adapt(Unknown)
		}
		if secret, _ := m["secret"].(bool); secret && p.Secrets && inner != (dropped{}) {
			return Secret(inner)
		}
		return inner
	case sig == SigReference && !p.References:
		switch id, custom := m["id"]; {
		case !custom:
			return m["urn"]
		case id == "":
			return p.adapt(Unknown)
		default:
			return id
		}
	case (sig == SigAsset || sig == SigArchive) && p.HashesOnly:
		return Map{SigKey: sig, "hash": m["hash"]}
	}
	return v
}

// Plain replaces each output by its value, leaving its dependencies behind.
func Plain(m Map) Map {
	if !Any(m, func(v any) bool { return Sig(v) == SigOutput }) {
		return m
	}
	return Peer{Secrets: true, References: true, Unknowns: true}.Adapt(m)
}

// AsOutputs spells secrets and unknowns as outputs, which SDKs hand to user code as such.
func AsOutputs(m Map) Map {
	return RewriteMap(m, func(v any) any {
		if IsUnknown(v) {
			return Map{SigKey: SigOutput}
		}
		if inner, secret := Reveal(v); secret {
			return With(asOutput(inner), Map{"secret": true})
		}
		return v
	})
}

func asOutput(v any) Map {
	if Sig(v) == SigOutput {
		return v.(Map)
	}
	return Map{SigKey: SigOutput, "value": v}
}

// DependOn returns v as an output that also depends on the URNs. It takes a
// value as AsOutputs leaves it.
func DependOn(v any, urns []string) any {
	have := Dependencies(v)
	missing := func(u string) bool { _, found := slices.BinarySearch(have, u); return !found }
	if !slices.ContainsFunc(urns, missing) {
		return v
	}
	out := asOutput(v)
	deps, _ := out["dependencies"].([]any)
	deps = slices.Clone(deps)
	for _, u := range urns {
		deps = append(deps, u)
	}
	return With(out, Map{"dependencies": deps})
}

// Dependencies returns the sorted URNs on which the outputs within v depend.
func Dependencies(v any) []string {
	var urns []string
	Any(v, func(v any) bool {
		if Sig(v) == SigOutput {
			deps, _ := v.(Map)["dependencies"].([]any)
			for _, d := range deps {
				if u, ok := d.(string); ok {
					urns = append(urns, u)
				}
			}
		}
		return false
	})
	slices.Sort(urns)
	return slices.Compact(urns)
}

func isAsset(v any) bool { return Sig(v) == SigAsset || Sig(v) == SigArchive }

// AssetFile returns the path or file URI of an asset or archive that is read from a disk, and else "".
func AssetFile(m Map) string {
	if !isAsset(m) {
		return ""
	}
	if uri := Text(m, "uri"); strings.HasPrefix(uri, "file://") {
		return uri
	}
	return Text(m, "path")
}

// HasAsset reports whether v holds an asset or an archive.
func HasAsset(v any) bool { return Any(v, isAsset) }

// RestoreAssets gives the assets that a provider was sent as hashes their content back.
func RestoreAssets(answer Map, originals ...any) Map {
	byHash := map[string]any{}
	Any(originals, func(v any) bool {
		if isAsset(v) && len(v.(Map)) > 2 {
			byHash[Sig(v)+Text(v.(Map), "hash")] = v
		}
		return false
	})
	if len(byHash) == 0 {
		return answer
	}
	return RewriteMap(answer, func(v any) any {
		if isAsset(v) && len(v.(Map)) <= 2 {
			if whole, ok := byHash[Sig(v)+Text(v.(Map), "hash")]; ok {
				return whole
			}
		}
		return v
	})
}
