package program

import (
	"maps"
	"path"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// paths finds, in a run on a fleet, the properties that a provider may take for
// names of the user's files. No schema says which those are, so it goes by values.
// Each call carries its own, for its worker to fetch or refuse. All that a preview
// has seen are checked again at its end, before any change.
type paths struct {
	fleet   bool
	project *task.Project
	// seen has by package and then by name those that a preview has come across. It is nil in an update.
	seen map[string]*seenPaths
}

type seenPaths struct {
	seat   *engine.Provider
	byName map[string]engine.Path
}

func newPaths(fleet bool, project *task.Project, preview bool) *paths {
	p := &paths{fleet: fleet, project: project}
	if preview {
		p.seen = map[string]*seenPaths{}
	}
	return p
}

// pathSource says who gave some properties, and so what their paths are about.
type pathSource uint8

const (
	// fromProgram: any path may be the user's.
	fromProgram pathSource = iota
	// fromWorker: a component on a worker gave them. Its absolute paths are its own.
	fromWorker
	// fromState: they are stored, and their assets are not read again.
	fromState
)

// of returns the paths that a call with some properties must carry, and notes all for check.
func (ps *paths) of(p *provider, address string, properties value.Map, source pathSource) []engine.Path {
	if !ps.fleet || !p.hasPlugin() || p.harmless() {
		return nil
	}
	var carried []engine.Path
	for _, name := range value.Keys(properties) {
		findPaths(properties[name], engine.Path{Argument: name, Address: address}, func(found engine.Path) {
			// Only an asset is known to be a file, and so only an asset is Ours.
			rooted := engine.Rooted(engine.PathOf(found.Name))
			if source == fromWorker && rooted || source == fromState && found.Ours {
				return
			}
			if !rooted && ps.project.Workdir != "" {
				found.Name = ps.project.Workdir + "/" + engine.PathOf(found.Name)
			}
			ps.note(p, found)
			if found.Ours || engine.LeavesFolder(found.Name) {
				carried = append(carried, found)
			}
		})
	}
	return carried
}

// ofProvider returns the paths that every call to a provider needs: those of its
// configuration, and the folders in which it lies and runs.
func (ps *paths) ofProvider(p *provider) []engine.Path {
	if !ps.fleet || !p.hasPlugin() {
		return nil
	}
	needed := ps.of(p, p.config.URN, task.Config(p.config.Inputs), fromProgram)
	// A pool's identity takes in its workers' files, which the final check could not know.
	if seen := ps.seen[p.pkg()]; seen != nil {
		seen.seat.Paths = append(seen.seat.Paths, needed...)
		for _, found := range needed {
			delete(seen.byName, found.Name)
		}
	}
	if engine.LeavesFolder(ps.project.Workdir) && !ps.project.Borrowed {
		needed = append(needed, engine.Path{Name: ps.project.Workdir, Argument: "main (the program's folder)"})
	}
	plugin, _ := task.PluginOf(p.config)
	for _, local := range ps.project.Plugins {
		if local.Name == plugin && !path.IsAbs(local.Path) && engine.LeavesFolder(local.Path) {
			needed = append(needed, engine.Path{Name: local.Path, Argument: "path (of the plugin)"})
		}
	}
	return needed
}

func findPaths(v any, at engine.Path, found func(engine.Path)) {
	switch v := v.(type) {
	case string:
		if engine.MayNameFile(v) {
			at.Name = v
			found(at)
		}
	case []any:
		for _, element := range v {
			findPaths(element, at, found)
		}
	case value.Map:
		findPathsInMap(v, at, found)
	}
}

func findPathsInMap(m value.Map, at engine.Path, found func(engine.Path)) {
	switch value.Sig(m) {
	case value.SigSecret, value.SigOutput:
		at.Sensitive = at.Sensitive || value.IsSecret(m) || m["secret"] == true
		findPaths(m["value"], at, found)
	case value.SigAsset, value.SigArchive:
		members, _ := m["assets"].(value.Map)
		for _, name := range value.Keys(members) {
			findPaths(members[name], at, found)
		}
		if at.Name = value.AssetFile(m); at.Name != "" {
			at.Argument += " (an asset's path)"
			at.Ours = true
			found(at)
		}
	case "":
		for _, name := range value.Keys(m) {
			inner := at
			// The keys within a secret are secret too.
			if !at.Sensitive {
				inner.Argument = name
			}
			findPaths(m[name], inner, found)
		}
	}
}

func (ps *paths) note(p *provider, found engine.Path) {
	if ps.seen == nil {
		return
	}
	seen := ps.seen[p.pkg()]
	if seen == nil {
		checker := &engine.Provider{Key: "paths/" + p.pkg(), Name: p.pkg(), Kind: engine.PathsKind, Local: p.seat.Local, Single: true}
		seen = &seenPaths{seat: checker, byName: map[string]engine.Path{}}
		ps.seen[p.pkg()] = seen
	}
	if earlier, listed := seen.byName[found.Name]; !listed || found.Ours && !earlier.Ours {
		seen.byName[found.Name] = found
	}
}

// check has workers check all that the preview has seen, and hands on their refusals.
func (ps *paths) check(host engine.Host, then func(diag.List)) {
	var refusals diag.List
	all := join(func() { then(refusals) })
	for _, pkg := range slices.Sorted(maps.Keys(ps.seen)) {
		seen := ps.seen[pkg]
		call := engine.Call{Provider: seen.seat}
		for _, name := range slices.Sorted(maps.Keys(seen.byName)) {
			call.Paths = append(call.Paths, seen.byName[name])
		}
		checked := all.add()
		host.Call(call, func(o engine.Outcome) {
			refusals = append(refusals, o.Diags...)
			checked()
		})
	}
	all.close()
}
