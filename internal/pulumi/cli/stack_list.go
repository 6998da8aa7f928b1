package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/checkpoint"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// listed is an item of `pulumi stack ls --json`.
type listed struct {
	Name          string `json:"name"`
	Current       bool   `json:"current"`
	LastUpdate    string `json:"lastUpdate,omitempty"`
	ResourceCount *int   `json:"resourceCount,omitempty"`

	name record.Name
	// remote is nil for a stack that Flotilla stores.
	remote *diy.Stack
}

// pulumiTime is how Pulumi's JSON gives a moment.
func pulumiTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// listing says which stacks to list.
type listing struct {
	all                        bool
	organization, project, tag string
}

func setupStackList(flags *command.Flags) command.Action {
	acceptPulumiFlags(flags)
	var l listing
	asJSON := flags.Bool("json", false, "Write JSON.")
	flags.BoolVar(&l.all, "all", false, "List the stacks of all projects in the backend.")
	flags.StringVar(&l.organization, "organization", "", "List only the stacks of the organization `NAME`.")
	flags.StringVar(&l.project, "project", "", "List the stacks of the project `NAME`.")
	flags.StringVar(&l.tag, "tag", "", "List only the stacks with the tag `NAME[=VALUE]`.")
	for _, name := range []string{"json", "all", "organization", "project", "tag"} {
		flags.Alias(name[:1], name)
	}
	return func(ctx context.Context, env *command.Env, _ []string) error {
		f, err := openProject(env)
		if err != nil {
			return err
		}
		// There need not be a current stack to list the others.
		if chosen, err := f.chosenStack(); err == nil {
			f.name, _ = f.parse(chosen)
		}
		items, err := f.list(ctx, l)
		if err == nil && (*asJSON || env.AsPulumi()) {
			err = summarize(ctx, items)
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return env.UI.JSON(append([]listed{}, items...))
		}
		f.printStacks(items, flags.Given("fully-qualify-stack-names"))
		return nil
	}
}

// list gives the stacks in the backend, and those of the project that Flotilla stores.
func (f *folder) list(ctx context.Context, l listing) (items []listed, err error) {
	project := l.project
	if !l.all {
		project = cmp.Or(project, f.file.Name)
	}
	if project == "" && !l.all {
		return nil, fmt.Errorf("there is no Pulumi.yaml in %s; to list the stacks of all projects, use --all", f.env.Dir)
	}
	if f.hasBackend() {
		if items, err = f.listRemote(ctx, project); err != nil {
			return nil, err
		}
	}
	stored, err := f.storedStacks(ctx)
	if err != nil {
		return nil, err
	}
	// An empty list would say that the user has no stacks.
	if address := f.traces().Backend(); address != "" && !f.hasBackend() && len(stored) == 0 {
		return nil, errUnusable(address)
	}
	for _, name := range stored {
		if (project == "" || project == name.Project) && !slices.ContainsFunc(items, func(item listed) bool { return item.name == name }) {
			items = append(items, listed{name: name})
		}
	}
	var kept []listed
	for _, item := range items {
		item.Current = item.name == f.name
		item.Name = item.name.Long()
		if item.name.Project == f.file.Name || item.remote != nil && item.remote.Flat() {
			item.Name = item.name.String()
		}
		tagged, err := f.hasTag(ctx, item, l.tag)
		if err != nil {
			return nil, err
		}
		if tagged && (l.organization == "" || l.organization == item.name.Organization) {
			kept = append(kept, item)
		}
	}
	slices.SortFunc(kept, func(a, b listed) int { return strings.Compare(a.Name, b.Name) })
	return kept, nil
}

func (f *folder) listRemote(ctx context.Context, project string) (items []listed, err error) {
	opened, err := f.openBackend(ctx)
	if err != nil {
		return nil, err
	}
	names, err := opened.Stacks(ctx, project)
	for _, name := range names {
		name.Project = cmp.Or(name.Project, f.file.Name)
		items = append(items, listed{name: name, remote: opened.Stack(name)})
	}
	return items, err
}

func (f *folder) hasTag(ctx context.Context, item listed, wanted string) (bool, error) {
	if wanted == "" {
		return true, nil
	}
	other := *f
	other.name = item.name
	tags, err := other.tags(ctx, item.remote)
	name, text, withValue := strings.Cut(wanted, "=")
	got, has := tags[name]
	return has && (!withValue || got == text), err
}

// summarize adds what the backend's checkpoints tell. One that is damaged tells nothing.
func summarize(ctx context.Context, items []listed) error {
	var reads errgroup.Group
	reads.SetLimit(8)
	for i := range items {
		item := &items[i]
		if item.remote == nil {
			continue
		}
		reads.Go(func() error {
			// The stack would keep its checkpoint in memory.
			document, err := item.remote.Stack(item.name).Read(ctx)
			if summary, damage := checkpoint.Summarize(document.Data); damage == nil && !summary.Written.IsZero() {
				item.LastUpdate = pulumiTime(summary.Written)
				item.ResourceCount = &summary.Resources
			}
			return err
		})
	}
	return reads.Wait()
}

func (f *folder) printStacks(items []listed, qualified bool) {
	var rows [][]string
	for _, item := range items {
		mark := ""
		if item.Current {
			mark = "*"
		}
		if !f.env.AsPulumi() {
			f.env.UI.Printf("%1s %s\n", mark, item.Name)
			continue
		}
		count := "n/a"
		if item.ResourceCount != nil {
			count = strconv.Itoa(*item.ResourceCount)
		}
		if qualified {
			item.Name = item.name.Long()
		}
		rows = append(rows, []string{item.Name + mark, cmp.Or(item.LastUpdate, "n/a"), count})
	}
	if f.env.AsPulumi() {
		f.env.UI.Table([]string{"NAME", "LAST UPDATE", "RESOURCE COUNT"}, rows)
	}
}

func setupStackDescribe(flags *command.Flags) command.Action {
	onlyName := flags.Bool("show-name", false, "Write only the stack's name.")
	withIDs := flags.Bool("show-ids", false, "Show each resource's id.")
	withURNs := flags.Bool("show-urns", false, "Show each resource's URN.")
	flags.Alias("i", "show-ids")
	flags.Alias("u", "show-urns")
	reveal := flags.Bool("show-secrets", false, "Show secret outputs.")
	return onState(flags, func([]string) bool { return *reveal }, func(_ context.Context, f *folder, s *state, _ []string) error {
		if *onlyName && flags.Given("fully-qualify-stack-names") {
			f.env.UI.Printf("%s\n", f.name.Long())
			return nil
		}
		if *onlyName {
			f.env.UI.Printf("%s\n", f.name)
			return nil
		}
		f.env.UI.Printf("Current stack is %s:\nCurrent stack resources (%d):\n", f.name, len(s.Resources))
		for _, r := range s.Resources {
			f.env.UI.Printf("    %s  %s\n", r.Type(), urn.Name(r.URN))
			if *withURNs {
				f.env.UI.Printf("        URN: %s\n", r.URN)
			}
			if *withIDs && r.ID != "" {
				f.env.UI.Printf("        ID: %s\n", r.ID)
			}
		}
		outputs := cmp.Or(s.Root, &record.Resource{}).Outputs
		if *reveal {
			return f.printOutputTable(value.RevealAll(outputs))
		}
		return f.printOutputTable(value.HideAll(outputs))
	})
}

// stacks lists the project's stacks, in all organizations.
func (f *folder) stacks(ctx context.Context, client engine.Client) ([]record.Name, error) {
	all, err := client.Stacks(ctx)
	if err != nil {
		return nil, err
	}
	var names []record.Name
	for _, stored := range all {
		parts := strings.Split(stored, "/")
		if len(parts) < 2 || len(parts) > 3 || parts[len(parts)-2] != f.file.Name {
			continue
		}
		name := record.Name{Organization: parts[0], Project: f.file.Name, Stack: parts[len(parts)-1]}
		if len(parts) == 2 {
			if name.Organization, err = ownerOf(ctx, client, stored); err != nil {
				return nil, err
			}
		}
		names = append(names, name)
	}
	slices.SortFunc(names, func(a, b record.Name) int { return strings.Compare(a.String(), b.String()) })
	return names, nil
}

func ownerOf(ctx context.Context, client engine.Client, stored string) (string, error) {
	snapshot, err := client.State(ctx, stored, 0)
	if err != nil {
		return "", err
	}
	identity, err := record.IdentityOf(snapshot.Records)
	if identity == nil {
		return record.DefaultOrganization, err
	}
	return identity.Organization, err
}
