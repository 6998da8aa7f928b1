// Package task holds the messages between the three parts of Pulumi support:
// the commands, the program on the coordinator, and the executor on workers.
package task

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Language names the Program, and is the Kind of all its providers.
const Language = "pulumi"

// Encode gives the bytes of one of this package's messages.
func Encode(message any) []byte {
	data, err := wire.Marshal(message)
	if err != nil {
		panic(err) // The messages hold only what msgpack can encode.
	}
	return data
}

// Decode is the inverse of Encode.
func Decode[T any](data []byte) (*T, error) {
	var message T
	return &message, wire.Unmarshal(data, &message)
}

// Project is a Pulumi project with the configuration of one stack. Its paths
// are relative to the folder of Pulumi.yaml.
type Project struct {
	Name         string  `msgpack:"name"`
	Stack        string  `msgpack:"stack"`
	Organization string  `msgpack:"organization"`
	Runtime      Runtime `msgpack:"runtime"`
	Main         string  `msgpack:"main,omitempty"`
	// Workdir is the folder in which the program and its plugins run, if it is not the project's.
	Workdir string `msgpack:"workdir,omitempty"`
	// Borrowed says that Main is absolute, as the Automation API makes it for an inline program: the folder
	// in which its caller happens to run. Workers get only those files of it that properties name.
	Borrowed  bool      `msgpack:"borrowed,omitempty"`
	Plugins   []Plugin  `msgpack:"plugins,omitempty"`
	Languages []Plugin  `msgpack:"languages,omitempty"`
	Secrets   value.Map `msgpack:"secrets,omitempty"` // Config's secret values, to hide in output.
	Downloads Downloads `msgpack:"downloads,omitempty"`

	Config     map[string]string `msgpack:"config,omitempty"`
	SecretKeys []string          `msgpack:"secret_keys,omitempty"`
	// Client is the address at which the caller serves an inline program, which then takes the place of Runtime's.
	Client string `msgpack:"client,omitempty"`

	// HasBackend says that stack references also reach the user's backend; see ReferenceKind.
	HasBackend bool `msgpack:"has_backend,omitempty"`
	// MemoryCap is the most memory, in bytes, that the program may take; 0 is no cap.
	MemoryCap int64 `msgpack:"memory_cap,omitempty"`
}

// Runtime is the language of a program or plugin.
type Runtime struct {
	Name    string    `msgpack:"name"`
	Options value.Map `msgpack:"options,omitempty"`
}

// Plugin is a plugin whose folder Pulumi.yaml names.
type Plugin struct {
	Name    string `msgpack:"name" yaml:"name"`
	Version string `msgpack:"version,omitempty" yaml:"version"`
	Path    string `msgpack:"path" yaml:"path"`
}

// Downloads is what the user's shell says about installing the plugins that are missing.
type Downloads struct {
	Off bool `msgpack:"off,omitempty"`
	// Overrides is PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES.
	Overrides string `msgpack:"overrides,omitempty"`
}

// Root returns the URN of the stack's own resource.
func (p *Project) Root() string { return urn.Root(p.Stack, p.Name) }

// IsDynamic reports whether a package's provider runs code out of the program.
func IsDynamic(pkg string) bool { return pkg == "pulumi-nodejs" || pkg == "pulumi-python" }

// actOnTheirMachine lists the packages whose objects are files and commands where they run.
var actOnTheirMachine = []string{"command", "local", "archive", "external"}

// IsLocal reports whether a provider belongs on the user's machine.
func (p *Project) IsLocal(provider *record.Resource) bool {
	if slices.Contains(actOnTheirMachine, urn.Package(provider.Type())) || len(EnvMappings(provider)) > 0 {
		return true
	}
	plugin, _ := PluginOf(provider)
	return IsDynamic(plugin) || slices.ContainsFunc(p.Plugins, func(l Plugin) bool { return l.Name == plugin })
}

// Operation is what a run is for.
type Operation string

// The operations.
const (
	Up      Operation = "update"
	Refresh Operation = "refresh"
	Destroy Operation = "destroy"
	Import  Operation = "import"
	// Resolve adopts the object of a pending create.
	Resolve Operation = "resolve"
	// Check is a preview of Up that gives Outcome.Forgotten.
	Check Operation = "check"
)

// Input asks for a run.
type Input struct {
	Project   Project   `msgpack:"project"`
	Operation Operation `msgpack:"operation"`

	PreviewOnly     bool `msgpack:"preview_only,omitempty"`
	SkipPreview     bool `msgpack:"skip_preview,omitempty"`
	RefreshFirst    bool `msgpack:"refresh_first,omitempty"`
	ExpectNoChanges bool `msgpack:"expect_no_changes,omitempty"`

	// RunProgram has a refresh or a destroy run the program first, for its providers and hooks.
	RunProgram      bool `msgpack:"run_program,omitempty"`
	ContinueOnError bool `msgpack:"continue_on_error,omitempty"`

	// Events asks for an Event at each moment of each step.
	Events bool `msgpack:"events,omitempty"`
	// ShowSecrets puts the stack's secret outputs in the Report. Events then tell which secrets have no value yet, and no more.
	ShowSecrets bool `msgpack:"show_secrets,omitempty"`

	// Targets, Excludes and Replace hold URNs or patterns.
	Targets          []string `msgpack:"targets,omitempty"`
	TargetDependents bool     `msgpack:"target_dependents,omitempty"`
	Replace          []string `msgpack:"replace,omitempty"`

	Excludes          []string `msgpack:"excludes,omitempty"`
	ExcludeDependents bool     `msgpack:"exclude_dependents,omitempty"`
	ExcludeProtected  bool     `msgpack:"exclude_protected,omitempty"`

	Adopt Adoption `msgpack:"adopt"`
	// Adoptions are further objects: for Import, each after its parent, or for Refresh, those of pending creates.
	Adoptions []Adoption `msgpack:"adoptions,omitempty"`
	// ClearPending has Refresh forget the other pending creates.
	ClearPending bool `msgpack:"clear_pending,omitempty"`
}

// Adoption is the object that Resolve adopts by URN, or Import by type and name.
type Adoption struct {
	ID      string `msgpack:"id,omitempty"`
	URN     string `msgpack:"urn,omitempty"`
	Type    string `msgpack:"type,omitempty"`
	Name    string `msgpack:"name,omitempty"`
	Protect bool   `msgpack:"protect,omitempty"`

	// Parent and Provider are URNs. Without a Provider, Version and DownloadURL choose the default one.
	Parent      string `msgpack:"parent,omitempty"`
	Provider    string `msgpack:"provider,omitempty"`
	Version     string `msgpack:"version,omitempty"`
	DownloadURL string `msgpack:"download_url,omitempty"`
	// Component says that there is no object, but only a parent for others.
	Component bool `msgpack:"component,omitempty"`
}

// Op is what happens to one resource.
type Op string

// The ops.
const (
	OpSame    Op = "same"
	OpCreate  Op = "create"
	OpUpdate  Op = "update"
	OpReplace Op = "replace"
	OpDelete  Op = "delete"
	OpImport  Op = "import"
	OpRead    Op = "read"
	// OpDiscard forgets a resource that was only read.
	OpDiscard Op = "discard"
	// OpDrift and OpVanish are what a refresh finds.
	OpDrift  Op = "drift"
	OpVanish Op = "vanish"
)

// Step tells the user what happens to one resource. It holds no secret.
type Step struct {
	Op  Op     `msgpack:"op" json:"op"`
	URN string `msgpack:"urn" json:"urn"`
	ID  string `msgpack:"id,omitempty" json:"id,omitempty"`
	// Note is a few words on how or why.
	Note    string   `msgpack:"note,omitempty" json:"note,omitempty"`
	Changes []Change `msgpack:"changes,omitempty" json:"changes,omitempty"`
}

// Change is one changed property. Old is empty if it is added, New if it is removed.
type Change struct {
	Path    string `msgpack:"path" json:"path"`
	Old     string `msgpack:"old,omitempty" json:"old,omitempty"`
	New     string `msgpack:"new,omitempty" json:"new,omitempty"`
	Replace bool   `msgpack:"replace,omitempty" json:"replace,omitempty"`
}

// Report is what a preview found or an update did. It is the only message that the program shows.
type Report struct {
	// Events, if there are any, make it a message on the way, with only Preview set besides.
	Events []Event `msgpack:"events,omitempty" json:"-"`
	// PulumiCounts counts the steps as Pulumi's summary and history do.
	PulumiCounts map[string]int `msgpack:"pulumi_counts,omitempty" json:"-"`

	Operation Operation  `msgpack:"operation" json:"operation"`
	Preview   bool       `msgpack:"preview,omitempty" json:"preview"`
	Failed    bool       `msgpack:"failed,omitempty" json:"failed"`
	Steps     []Step     `msgpack:"steps,omitempty" json:"steps,omitempty"`
	Counts    map[Op]int `msgpack:"counts,omitempty" json:"counts"`
	// Outputs are the stack's: their changes after a preview, and all of them after an update.
	Outputs []Change `msgpack:"outputs,omitempty" json:"outputs,omitempty"`
	// Warnings are shown here if the user is to approve, and else end with the run.
	Warnings diag.List `msgpack:"warnings,omitempty" json:"-"`
}

// Changed reports whether any resource changes.
func (r *Report) Changed() bool {
	for op, n := range r.Counts {
		if n > 0 && op != OpSame && op != OpRead && op != OpDiscard {
			return true
		}
	}
	return false
}

// Outcome is the Data of a run's summary.
type Outcome struct {
	// Changes says that a resource or an output changed, or would.
	Changes bool `msgpack:"changes,omitempty"`
	// Unexpected says that the run has failed because of that.
	Unexpected bool `msgpack:"unexpected,omitempty"`
	// Forgotten lists the creates that a restored fleet may have made already.
	Forgotten []engine.Pending `msgpack:"forgotten,omitempty"`
}

// UnexpectedChanges is the summary of the error with which ExpectNoChanges fails a run.
const UnexpectedChanges = "There are changes"
