// Package diy keeps stacks in what Pulumi calls a DIY or self-managed backend: a bucket
// or a folder with checkpoints, locks, tags and history. It reads and writes them as the
// Pulumi CLI does, so that the two can take turns.
package diy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/internal/store/bucket"
)

// The places in a bucket.
const (
	// Home is the folder that holds all the others.
	Home       = ".pulumi/"
	metaKey    = Home + "meta.yaml"
	stacksDir  = Home + "stacks/"
	historyDir = Home + "history/"
	backupsDir = Home + "backups/"
	locksDir   = Home + "locks/"
)

// Place is where a backend is.
type Place struct {
	Bucket bucket.Bucket
	// Prefix starts every key, and is empty or ends with a slash.
	Prefix string
	// Where tells apart stores that have a bucket of the same name. It ends a stack's address.
	Where string
}

// Backend is an open backend.
type Backend struct {
	Place
	// flat says that it has the old layout, in which stacks belong to no project.
	flat bool
	// described says that it has the file which names its layout.
	described bool
	// packing is how checkpoints and history are written.
	packing packing
	// backups and retains ask for a copy of each update's checkpoint, and of every checkpoint.
	backups, retains bool
}

// Open finds out a backend's layout. It writes nothing.
func Open(ctx context.Context, place Place, getenv func(string) string) (*Backend, error) {
	on := func(name, older string) bool {
		text := cmp.Or(getenv("PULUMI_DIY_BACKEND_"+name), getenv("PULUMI_"+older))
		return text == "1" || strings.EqualFold(text, "true")
	}
	b := &Backend{
		Place:   place,
		backups: !on("DISABLE_CHECKPOINT_BACKUPS", "DISABLE_CHECKPOINT_BACKUPS"),
		retains: on("RETAIN_CHECKPOINTS", "RETAIN_CHECKPOINTS"),
	}
	switch withGzip, withZstd := on("GZIP", "SELF_MANAGED_STATE_GZIP"), on("ZSTD", "SELF_MANAGED_STATE_ZSTD"); {
	case withGzip && withZstd:
		return nil, errors.New("PULUMI_DIY_BACKEND_GZIP and PULUMI_DIY_BACKEND_ZSTD are both set; choose one")
	case withGzip:
		b.packing = gzipped
	case withZstd:
		b.packing = zstandard
	}
	return b, b.findLayout(ctx)
}

func (b *Backend) findLayout(ctx context.Context) error {
	file, err := b.Bucket.Get(ctx, b.Prefix+metaKey)
	if err != nil {
		return err
	}
	if file.Version == "" {
		// A backend from before there was such a file is known by its stacks.
		old, err := b.stacks(ctx, "")
		b.flat = slices.ContainsFunc(old, func(name record.Name) bool { return name.Project == "" })
		return err
	}
	var meta struct{ Version *int }
	if yaml.Unmarshal(file.Data, &meta) != nil || meta.Version == nil {
		return fmt.Errorf("%s is damaged: it does not give the layout's version", b.Bucket.URL(b.Prefix+metaKey))
	}
	if *meta.Version != 0 && *meta.Version != 1 {
		return fmt.Errorf("%s gives the layout %d, and this version of Flotilla knows 0 and 1", b.Bucket.URL(b.Prefix+metaKey), *meta.Version)
	}
	b.flat = *meta.Version == 0
	b.described = true
	return nil
}

// Describe writes the file that names the layout of a new backend.
func (b *Backend) Describe(ctx context.Context) error {
	if b.flat || b.described {
		return nil
	}
	return b.Bucket.Put(ctx, b.Prefix+metaKey, []byte("version: 1\n"))
}

// Flat reports whether the backend has the old layout, in which all projects share the stacks' names.
func (b *Backend) Flat() bool { return b.flat }

// Stacks lists the stacks of a project, or of all with "". In the old layout every stack counts as the project's.
func (b *Backend) Stacks(ctx context.Context, project string) ([]record.Name, error) {
	under := ""
	if project != "" && !b.flat {
		under = project + "/"
	}
	names, err := b.stacks(ctx, under)
	names = slices.DeleteFunc(names, func(name record.Name) bool { return (name.Project == "") != b.flat })
	for i := range names {
		names[i].Project = cmp.Or(names[i].Project, project)
	}
	return names, err
}

// stacks gives those of the old layout no project.
func (b *Backend) stacks(ctx context.Context, under string) ([]record.Name, error) {
	objects, err := b.Bucket.List(ctx, b.Prefix+stacksDir+under)
	var names []record.Name
	for _, object := range objects {
		dir, file := path.Split(under + object.Name)
		stack, isCheckpoint := strings.CutSuffix(trimPacking(file), ".json")
		name := record.Name{Organization: record.DefaultOrganization, Project: strings.TrimSuffix(dir, "/"), Stack: stack}
		if isCheckpoint && record.CheckName("", stack) == nil && !strings.Contains(name.Project, "/") {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b record.Name) int { return strings.Compare(a.Short(), b.Short()) })
	return slices.Compact(names), err
}

// Stack gives a stack, which need not exist. A backend has no organizations.
func (b *Backend) Stack(name record.Name) *Stack {
	name.Organization = record.DefaultOrganization
	s := &Stack{Backend: b, Name: name, stem: name.Short(), qualified: name.Long()}
	if b.flat {
		s.stem = name.Stack
		s.qualified = name.Stack
	}
	return s
}
