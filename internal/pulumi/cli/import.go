package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
)

// importFile is the file of `pulumi import --file`.
type importFile struct {
	// NameTable gives names to resources that the stack has, by which the others name them.
	NameTable map[string]string
	Resources []importEntry
}

type importEntry struct {
	Type, Name, ID   string
	Parent, Provider string
	// LogicalName, if set, is the resource's name, and Name only what the file calls it.
	LogicalName       string
	Version           string
	PluginDownloadURL string
	Component, Remote bool
	// Properties chooses those that generated code would set.
	Properties []string
}

func setupImport(flags *command.Flags) command.Action {
	r := &request{command: "import", Input: task.Input{Operation: task.Import}}
	r.declare(flags)
	protect := flags.Bool("protect", true, "Protect the resources, so that an update cannot delete them before the program has them.")
	path := flags.String("file", "", "Import the objects that `FILE` lists, in the format of Pulumi's import file.")
	parent := flags.String("parent", "", "Give the resource the parent of this `URN`.")
	provider := flags.String("provider", "", "Read the object with the provider of this `URN`.")
	flags.String("properties", "", "")
	const noCode = "No code is generated. Pass -generate-code=false, which in the Automation API is the option generateCode."
	flags.Refuse("out", noCode)
	flags.Alias("o", "out")
	flags.Refuse("from", "Converters are not supported. List the objects in a -file.")
	flags.BoolFunc("generate-code", "", func(text string) error {
		if wanted, err := strconv.ParseBool(text); !wanted {
			return err
		}
		return errors.New("no code is generated, so it takes only false")
	})
	flags.Alias("f", "file")
	return onStack(flags, func(ctx context.Context, f *folder, args []string) error {
		var file *importFile
		var err error
		switch {
		case *path != "" && len(args) == 0 && *parent+*provider == "":
			file, err = readImportFile(f.env.Path(*path))
		case *path == "" && len(args) == 3:
			file = importOne(importEntry{Type: args[0], Name: args[1], ID: args[2]}, *parent, *provider)
		default:
			return errors.New("import takes either TYPE NAME ID, with -parent and -provider if need be, or -file")
		}
		if err == nil {
			r.Adoptions, err = file.adoptions(f.name.Stack, f.file.Name, *protect)
		}
		if err != nil {
			return command.Errorf("The objects cannot be imported", "%s", strings.TrimPrefix(*path+": "+err.Error(), ": "))
		}
		if err := r.complete(flags, f.env); err != nil {
			return err
		}
		return f.run(ctx, r)
	})
}

// importOne takes the parent and provider as URNs, or in Pulumi's form NAME=URN.
func importOne(entry importEntry, parent, provider string) *importFile {
	file := &importFile{NameTable: map[string]string{}}
	for _, text := range []string{parent, provider} {
		if _, named, _ := strings.Cut(text, "="); urn.Valid(text) {
			file.NameTable[text] = text
		} else if text != "" {
			file.NameTable[text] = cmp.Or(named, text)
		}
	}
	entry.Parent = parent
	entry.Provider = provider
	file.Resources = []importEntry{entry}
	return file
}

func readImportFile(path string) (*importFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(textfile.Source(data)))
	// What else Pulumi's file may have, such as inputs or a parameterization, is refused by its name.
	decoder.DisallowUnknownFields()
	file := &importFile{}
	return file, decoder.Decode(file)
}

// adoptions lists the file's resources, each after its parent.
func (file *importFile) adoptions(stack, project string, protect bool) ([]task.Adoption, error) {
	if len(file.Resources) == 0 {
		return nil, errors.New("it lists no resources")
	}
	urns := map[string]string{"": ""}
	for name, u := range file.NameTable {
		if !urn.Valid(u) {
			return nil, fmt.Errorf("%q is not a URN", u)
		}
		urns[name] = u
	}
	if err := file.check(); err != nil {
		return nil, err
	}
	var all []task.Adoption
	for left := file.Resources; len(left) > 0; {
		var later []importEntry
		for _, e := range left {
			parent, known := urns[e.Parent]
			if !known {
				later = append(later, e)
				continue
			}
			a := task.Adoption{Type: e.Type, Name: cmp.Or(e.LogicalName, e.Name), ID: e.ID, Protect: protect, Component: e.Component,
				Parent: parent, Provider: file.NameTable[e.Provider], Version: e.Version, DownloadURL: e.PluginDownloadURL}
			all = append(all, a)
			urns[e.Name] = urn.New(stack, project, parent, a.Type, a.Name)
		}
		if len(later) == len(left) {
			return nil, fmt.Errorf("the parent %q of %s is neither in the nameTable nor among the resources", later[0].Parent, later[0].Name)
		}
		left = later
	}
	return all, nil
}

func (file *importFile) check() error {
	uses := map[string]int{}
	for name := range file.NameTable {
		uses[name]++
	}
	for _, e := range file.Resources {
		uses[e.Name]++
	}
	for i, e := range file.Resources {
		var fault string
		switch {
		case e.Type == "" || e.Name == "":
			fault = "it needs a type and a name"
		case e.Component != (e.ID == ""):
			fault = "it needs an id, unless it is a component, which has none"
		case !e.Component && (strings.Count(e.Type, ":") < 2 || urn.IsProvider(e.Type)):
			fault = fmt.Sprintf("%q is not the type of an object, of the form package:module:name", e.Type)
		case e.Provider != "" && file.NameTable[e.Provider] == "":
			fault = fmt.Sprintf("its provider %q is not in the nameTable", e.Provider)
		case uses[e.Parent] > 1:
			fault = fmt.Sprintf("its parent %q may be any of several resources", e.Parent)
		default:
			continue
		}
		return fmt.Errorf("resource %d (%s): %s", i+1, e.Name, fault)
	}
	return nil
}
