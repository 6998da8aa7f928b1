// Package cloud keeps states in the workspaces of a server that has the API of HCP Terraform,
// for the cloud block and the remote backend. It uses the state and the lock, and starts no run.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"
	svchost "github.com/hashicorp/terraform-svchost"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registry"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// usualHost is what a configuration that was written for Terraform means by no host.
const usualHost = "app.terraform.io"

type organization struct {
	client     *tfe.Client
	host, name string
	// One of only, prefix and tags says which workspaces are meant.
	only, prefix string
	tags         []string
	project      string
	// isCloud is false for the remote backend.
	isCloud bool
	// anyMode says that it does not matter where a workspace is set to run.
	anyMode bool
}

// Open connects as a cloud block says.
func Open(ctx context.Context, v settings.Values) (backend.Backend, error) {
	workspaces := v.Object("workspaces")
	o := &organization{
		isCloud: true,
		host:    cmp.Or(v.String("hostname"), v.Variable("TF_CLOUD_HOSTNAME")),
		name:    v.Required("organization", "TF_CLOUD_ORGANIZATION"),
		only:    workspaces.String("name"),
		tags:    workspaces.Strings("tags"),
		project: cmp.Or(workspaces.String("project"), v.Variable("TF_CLOUD_PROJECT")),
	}
	selected := v.Variable("TF_WORKSPACE")
	switch {
	case o.only != "" && o.tags != nil:
		workspaces.Invalid("name", `cannot be set together with "workspaces.tags"`)
	case o.only != "" && selected != "" && selected != o.only:
		workspaces.Invalid("name", "is %q, but TF_WORKSPACE is %q; unset that", o.only, selected)
	case o.only == "" && o.tags == nil && selected == "":
		v.Invalid("workspaces", `must have "name" or "tags", unless TF_WORKSPACE is set`)
	case o.tags == nil:
		o.only = cmp.Or(o.only, selected)
	}
	return o.connect(ctx, v, "tfe.v2")
}

// OpenRemote connects as the settings of a remote backend say.
func OpenRemote(ctx context.Context, v settings.Values) (backend.Backend, error) {
	workspaces := v.Object("workspaces")
	o := &organization{host: v.String("hostname"), name: v.Required("organization"), only: workspaces.String("name"), prefix: workspaces.String("prefix")}
	if (o.only == "") == (o.prefix == "") {
		v.Invalid("workspaces", `must have either "name" or "prefix"`)
	}
	if v.Variable("TF_FORCE_LOCAL_BACKEND") != "" {
		return o.connect(ctx, v, "state.v2")
	}
	return o.connect(ctx, v, "tfe.v2.1")
}

func (o *organization) connect(ctx context.Context, v settings.Values, service string) (backend.Backend, error) {
	host, err := svchost.ForComparison(cmp.Or(o.host, usualHost))
	if err != nil {
		v.Invalid("hostname", "is no host's name: %v", err)
	}
	if err := v.Err(); err != nil {
		return nil, err
	}
	o.host = host.String()
	if o.client, err = newClient(ctx, v, o.host, service); err != nil {
		return nil, v.Failed(err)
	}
	entitlements, err := o.client.Organizations.ReadEntitlements(ctx, o.name)
	if errors.Is(err, tfe.ErrResourceNotFound) || errors.Is(err, tfe.ErrUnauthorized) {
		v.Invalid("organization", "is %q, which %s does not have or does not show to this token", o.name, o.host)
		return nil, v.Err()
	}
	if err != nil {
		return nil, v.Failed(fmt.Errorf("%s: %w", o.host, err))
	}
	o.anyMode = v.StateOnly || !entitlements.Operations || v.Variable("TF_FORCE_LOCAL_BACKEND") != ""
	return o, nil
}

func newClient(ctx context.Context, v settings.Values, host, service string) (*tfe.Client, error) {
	config, diags := cliconfig.Load(v.Dir, v.Vars)
	if err := diags.Err(); err != nil {
		return nil, err
	}
	token := v.String("token")
	if token == "" {
		var err error
		if token, err = config.Token(ctx, host); err != nil {
			return nil, err
		}
	}
	if token == "" {
		variable := "TF_TOKEN_" + strings.NewReplacer(".", "_", "-", "__").Replace(host)
		return nil, fmt.Errorf(`there is no token for %s; set %s, or give one in a credentials block as "tofu login" does`, host, variable)
	}
	transport := stored.Transport(v)
	api, err := registry.New(config, transport).Service(ctx, host, service)
	if err != nil {
		return nil, err
	}
	return tfe.NewClient(&tfe.Config{
		Address: api.String(), BasePath: api.Path, Token: token,
		HTTPClient: &http.Client{Transport: transport}, Headers: http.Header{"User-Agent": {"Flotilla"}},
	})
}

// Workspace gives the workspace that a folder's selection stands for.
func (o *organization) Workspace(selected string) string {
	if o.isCloud && o.only != "" && selected == backend.DefaultWorkspace {
		return o.only
	}
	return selected
}

// remoteName gives a workspace's name on the server.
func (o *organization) remoteName(workspace string) (string, error) {
	switch {
	case o.only != "" && (workspace == backend.DefaultWorkspace || o.isCloud && workspace == o.only):
		return o.only, nil
	case o.only != "":
		return "", fmt.Errorf(`the workspace %q cannot be used, since "workspaces.name" is %q: %w`, workspace, o.only, backend.ErrNoWorkspaces)
	case workspace == backend.DefaultWorkspace:
		return "", errors.New(`this backend has no default workspace; choose one with "flotilla workspace select" or TF_WORKSPACE, or make one with "flotilla workspace new"`)
	case strings.HasPrefix(workspace, o.prefix):
		return workspace, nil
	}
	return o.prefix + workspace, nil
}

func (o *organization) Workspaces(ctx context.Context) ([]string, error) {
	if o.only != "" && o.isCloud {
		return []string{o.only}, nil
	}
	if o.only != "" {
		return nil, backend.ErrNoWorkspaces
	}
	options := &tfe.WorkspaceListOptions{Search: o.prefix, Tags: strings.Join(o.tags, ",")}
	project, err := o.findProject(ctx)
	if err != nil {
		return nil, err
	}
	if project != nil {
		options.ProjectID = project.ID
	}
	var names []string
	for {
		page, err := o.client.Workspaces.List(ctx, o.name, options)
		if err != nil {
			return nil, fmt.Errorf("listing the workspaces of %s on %s: %w", o.name, o.host, err)
		}
		for _, workspace := range page.Items {
			if name, ok := strings.CutPrefix(workspace.Name, o.prefix); ok {
				names = append(names, name)
			}
		}
		if page.Pagination == nil || page.NextPage == 0 {
			slices.Sort(names)
			return names, nil
		}
		options.PageNumber = page.NextPage
	}
}

// findProject gives nil if the settings name none, or one that is yet to be made.
func (o *organization) findProject(ctx context.Context) (*tfe.Project, error) {
	if o.project == "" {
		return nil, nil
	}
	projects, err := o.client.Projects.List(ctx, o.name, &tfe.ProjectListOptions{Name: o.project})
	if err != nil {
		return nil, fmt.Errorf("looking for the project %q: %w", o.project, err)
	}
	for _, project := range projects.Items {
		if project.Name == o.project {
			return project, nil
		}
	}
	return nil, nil
}

// create makes a workspace that runs on the user's machine.
func (o *organization) create(ctx context.Context, name string) error {
	project, err := o.findProject(ctx)
	if err == nil && project == nil && o.project != "" {
		project, err = o.client.Projects.Create(ctx, o.name, tfe.ProjectCreateOptions{Name: o.project})
	}
	if err != nil {
		return err
	}
	_, err = o.client.Workspaces.Create(ctx, o.name, tfe.WorkspaceCreateOptions{
		Name: &name, Project: project, Tags: o.tagsBut(nil),
		ExecutionMode:     new("local"),
		SettingOverwrites: &tfe.WorkspaceSettingOverwritesOptions{ExecutionMode: new(true), AgentPool: new(true)},
	})
	return err
}

func (o *organization) tagsBut(present []string) (tags []*tfe.Tag) {
	for _, name := range o.tags {
		if !slices.Contains(present, name) {
			tags = append(tags, &tfe.Tag{Name: name})
		}
	}
	return tags
}

func (o *organization) Open(ctx context.Context, workspace string) (backend.State, error) {
	name, err := o.remoteName(workspace)
	if err != nil {
		return nil, err
	}
	s := &state{organization: o, workspace: name}
	found, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	if found != nil && found.ExecutionMode != "local" && !o.anyMode {
		return nil, diag.Errorf("Workspace runs on its server",
			"The workspace %s has the execution mode %q: %s makes its plans, with variables and credentials that only it has. "+
				`Flotilla runs them itself. Set the workspace's execution mode to "local".`, s.lockID(), found.ExecutionMode, o.host).Err()
	}
	return s, nil
}

func (o *organization) DeleteWorkspace(ctx context.Context, workspace string) error {
	if o.only != "" {
		return backend.ErrNoWorkspaces
	}
	name, err := o.remoteName(workspace)
	if err != nil {
		return err
	}
	if err := o.client.Workspaces.Delete(ctx, o.name, name); err != nil && !errors.Is(err, tfe.ErrResourceNotFound) {
		return fmt.Errorf("deleting the workspace %s/%s: %w", o.name, name, err)
	}
	return nil
}

func (o *organization) Close() error { return nil }
