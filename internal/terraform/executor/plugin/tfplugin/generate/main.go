// Command generate writes tfplugin.pb.go into the folder that it is given. It is
// a module of its own so that the compiler it needs stays out of Flotilla's.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/pluginpb"
)

const (
	module     = "github.com/hashicorp/terraform-plugin-go"
	definition = "tfprotov6/internal/tfplugin6/tfplugin6.proto"
)

// used lists the messages that are kept.
var used = strings.Fields(`DynamicValue Diagnostic FunctionError AttributePath RawState Schema
	ResourceIdentityData Function ServerCapabilities ClientCapabilities Deferred GetProviderSchema
	ValidateProviderConfig UpgradeResourceState ValidateResourceConfig ValidateDataResourceConfig
	ConfigureProvider ReadResource PlanResourceChange ApplyResourceChange ImportResourceState
	MoveResourceState ReadDataSource CallFunction GetResourceIdentitySchemas ResourceIdentitySchema
	UpgradeResourceIdentity ValidateEphemeralResourceConfig OpenEphemeralResource RenewEphemeralResource CloseEphemeralResource`)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(folder string) error {
	list := exec.Command("go", "list", "-f", "{{.Module.Dir}}", module+"/tfprotov6")
	list.Dir, list.Stderr = folder, os.Stderr
	dir, err := list.Output()
	if err != nil {
		return fmt.Errorf("finding %s: %w", module, err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), definition))
	if err != nil {
		return err
	}
	file, err := compile(string(source))
	if err != nil {
		return err
	}
	trim(file)
	code, err := generate(file)
	if err != nil {
		return err
	}
	notice, _, _ := strings.Cut(string(source), "\n\n")
	header := fmt.Sprintf("%s\n//\n// Derived from %s in %s.\n\n", notice, definition, module)
	return os.WriteFile(filepath.Join(folder, "tfplugin.pb.go"), []byte(header+code), 0o644)
}

// compile renames the package, since protobuf allows a program one definition of
// a name, and tests link providers that have their own.
func compile(source string) (*descriptorpb.FileDescriptorProto, error) {
	const name = "flotilla/tfplugin.proto"
	source = strings.Replace(source, "package tfplugin6;", "package flotilla.tfplugin;", 1)
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		Accessor: protocompile.SourceAccessorFromMap(map[string]string{name: source}),
	})}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	return protodesc.ToFileDescriptorProto(files[0]), nil
}

func trim(file *descriptorpb.FileDescriptorProto) {
	file.Service = nil
	file.Options.GoPackage = proto.String("github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin")
	file.MessageType = slices.DeleteFunc(file.MessageType, func(m *descriptorpb.DescriptorProto) bool {
		return !slices.Contains(used, m.GetName())
	})
	// A provider may have thousands of types. Bytes and messages are alike on the
	// wire, so their schemas can stay undecoded until one is needed.
	response := find(find(file.MessageType, "GetProviderSchema").NestedType, "Response")
	for _, entry := range response.NestedType {
		if strings.HasSuffix(entry.GetName(), "SchemasEntry") {
			entry.Field[1].Type, entry.Field[1].TypeName = descriptorpb.FieldDescriptorProto_TYPE_BYTES.Enum(), nil
		}
	}
}

func find(messages []*descriptorpb.DescriptorProto, name string) *descriptorpb.DescriptorProto {
	return messages[slices.IndexFunc(messages, func(m *descriptorpb.DescriptorProto) bool { return m.GetName() == name })]
}

func generate(file *descriptorpb.FileDescriptorProto) (string, error) {
	plugin, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{file.GetName()},
		ProtoFile:      []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(timestamppb.File_google_protobuf_timestamp_proto), file},
	})
	if err != nil {
		return "", err
	}
	code, err := gengo.GenerateFile(plugin, plugin.FilesByPath[file.GetName()]).Content()
	return string(code), err
}
