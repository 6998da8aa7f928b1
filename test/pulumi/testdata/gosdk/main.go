// Command gosdk is written on Pulumi's Go SDK, in a module of its own so that
// Flotilla need not require all that the SDK does. With an argument it is the
// provider of the components in component.go. Without, it is a program that
// registers what program.txt says, one statement to a line:
//
//	thing|group|provider|read|stackref NAME [INPUT=VALUE | +OPTION[=VALUE]]...
//	remote|custom NAME TYPE [INPUT=VALUE | +OPTION[=VALUE]]...
//	invoke|method NAME ...      export NAME VALUE      transform INPUT VALUE
//	await NAME                  exit CODE              kill
//	file PATH    waits, but not in a preview, for a file in the cloud's folder
//	hook NAME [OCCASION] [gate] [ignoreErrors] [onDryRun]      errorhook NAME TRIES
//	late NAME VALUE    registers a thing once the value is known
//	exit real:0  fails a preview, and does nothing in an update
//
// A value is text, @name.output, secret:VALUE, config:KEY, real:VALUE (another in
// a preview), organization:, json:JSON, asset:PATH or archive:PATH,PATH...
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

func main() {
	if len(os.Args) > 1 {
		serveComponents()
		return
	}
	pulumi.Run(func(ctx *pulumi.Context) error {
		text, err := os.ReadFile("program.txt")
		p := &program{ctx: ctx, resources: map[string]pulumi.Resource{}, outputs: map[string]pulumi.MapOutput{},
			hooks: map[string]*pulumi.ResourceHookBinding{}}
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); len(words) > 0 && err == nil {
				err = p.statement(words[0], words[1:])
			}
		}
		return err
	})
}

type program struct {
	ctx       *pulumi.Context
	resources map[string]pulumi.Resource
	outputs   map[string]pulumi.MapOutput
	hooks     map[string]*pulumi.ResourceHookBinding
}

type thing struct {
	pulumi.CustomResourceState
	Value  pulumi.AnyOutput `pulumi:"value"`
	Serial pulumi.AnyOutput `pulumi:"serial"`
}

type group struct {
	pulumi.ResourceState
	Value pulumi.AnyOutput `pulumi:"value"`
}

func (p *program) statement(verb string, words []string) error {
	switch verb {
	case "export":
		p.ctx.Export(words[0], p.value(words[1]))
	case "await":
		_, err := internals.UnsafeAwaitOutput(context.Background(), p.resources[words[0]].URN())
		return err
	case "file":
		if !p.ctx.DryRun() {
			awaitFile(words[0])
		}
	case "exit":
		code, onlyForReal := strings.CutPrefix(words[0], "real:")
		switch {
		case !onlyForReal:
			status, _ := strconv.Atoi(code)
			os.Exit(status)
		case p.ctx.DryRun():
			os.Exit(1)
		}
	case "kill":
		self, _ := os.FindProcess(os.Getpid())
		return self.Kill()
	case "hook":
		return p.hook(words[0], words[1:])
	case "errorhook":
		return p.errorHook(words[0], words[1])
	case "late":
		p.ctx.Export(words[0], pulumi.ToOutput(p.value(words[1])).ApplyT(func(any) (string, error) {
			return words[0], p.ctx.RegisterResource("toy:index:Thing", words[0], nil, &thing{})
		}))
	case "transform":
		return p.ctx.RegisterResourceTransform(setInput(words[0], words[1]))
	default:
		return p.declare(verb, words[0], words[1:])
	}
	return nil
}

func awaitFile(name string) {
	for {
		if _, err := os.Stat(filepath.Join(os.Getenv("TOY_CLOUD"), name)); err == nil {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func setInput(name, value string) pulumi.ResourceTransform {
	return func(_ context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
		if args.Type != "toy:index:Thing" {
			return nil
		}
		props := pulumi.Map{name: pulumi.String(value)}
		for k, v := range args.Props {
			if k != name {
				props[k] = v
			}
		}
		return &pulumi.ResourceTransformResult{Props: props, Opts: args.Opts}
	}
}

func (p *program) declare(verb, name string, words []string) (err error) {
	inputs, bare, opts := p.arguments(words)
	switch verb {
	case "thing":
		t := &thing{}
		p.resources[name], err = t, p.ctx.RegisterResource("toy:index:Thing", name, inputs, t, opts...)
	case "custom":
		t := &thing{}
		p.resources[name], err = t, p.ctx.RegisterResource(bare, name, inputs, t, opts...)
	case "read":
		t := &thing{}
		id := pulumi.ToOutput(p.value(bare)).ApplyT(func(v any) pulumi.ID { return pulumi.ID(fmt.Sprint(v)) }).(pulumi.IDOutput)
		p.resources[name], err = t, p.ctx.ReadResource("toy:index:Thing", name, id, inputs, t, opts...)
	case "provider":
		provider := &pulumi.ProviderResourceState{}
		p.resources[name], err = provider, p.ctx.RegisterResource("pulumi:providers:toy", name, inputs, provider, opts...)
	case "group":
		g := &struct{ pulumi.ResourceState }{}
		p.resources[name], err = g, p.ctx.RegisterComponentResourceV2("my:index:Group"+bare, name, inputs, g, opts...)
		if outputs, gives := inputs["outputs"]; gives && err == nil {
			err = p.ctx.RegisterResourceOutputs(g, pulumi.Map{"value": outputs})
		}
	case "remote":
		g := &group{}
		p.resources[name], err = g, p.ctx.RegisterRemoteComponentResource(bare, name, inputs, g, opts...)
	case "stackref":
		var ref *pulumi.StackReference
		if ref, err = pulumi.NewStackReference(p.ctx, name, &pulumi.StackReferenceArgs{Name: pulumi.String(bare)}); err == nil {
			p.outputs[name] = ref.Outputs
		}
	case "invoke":
		p.outputs[name] = p.ctx.InvokeOutput("toy:index:echo", inputs, pulumi.MapOutput{}, pulumi.InvokeOutputOptions{}).(pulumi.MapOutput)
	case "method":
		var out pulumi.Output
		if out, err = p.ctx.Call("comp:index:Group/greet", inputs, pulumi.MapOutput{}, p.resources[bare]); err == nil {
			p.outputs[name] = out.(pulumi.MapOutput)
		}
	default:
		err = fmt.Errorf("unknown statement %q", verb)
	}
	return err
}

func (p *program) arguments(words []string) (inputs pulumi.Map, bare string, opts []pulumi.ResourceOption) {
	inputs = pulumi.Map{}
	for _, word := range words {
		key, text, assigns := strings.Cut(word, "=")
		if option, ok := strings.CutPrefix(key, "+"); ok {
			opts = append(opts, p.option(option, text))
		} else if assigns {
			inputs[key] = p.value(text)
		} else {
			bare = word
		}
	}
	return inputs, bare, opts
}

func (p *program) option(name, text string) pulumi.ResourceOption {
	other, list := p.resources[text], strings.Split(text, ",")
	switch name {
	case "parent":
		return pulumi.Parent(other)
	case "dependsOn":
		return pulumi.DependsOn([]pulumi.Resource{other})
	case "provider":
		return pulumi.Provider(other.(pulumi.ProviderResource))
	case "providers":
		return pulumi.Providers(other.(pulumi.ProviderResource))
	case "deletedWith":
		return pulumi.DeletedWith(other)
	case "replaceWith":
		return pulumi.ReplaceWith([]pulumi.Resource{other})
	case "hooks":
		return pulumi.ResourceHooks(p.hooks[text])
	case "hideDiffs":
		return pulumi.HideDiffs(list)
	case "replacementTrigger":
		return pulumi.ReplacementTrigger(p.value(text))
	case "envVarMappings":
		return pulumi.EnvVarMappings(map[string]string{list[0]: list[1]})
	case "protect":
		return pulumi.Protect(text != "false")
	case "retainOnDelete":
		return pulumi.RetainOnDelete(true)
	case "deleteBeforeReplace":
		return pulumi.DeleteBeforeReplace(true)
	case "ignoreChanges":
		return pulumi.IgnoreChanges(list)
	case "replaceOnChanges":
		return pulumi.ReplaceOnChanges(list)
	case "additionalSecretOutputs":
		return pulumi.AdditionalSecretOutputs(list)
	case "customTimeouts":
		return pulumi.Timeouts(&pulumi.CustomTimeouts{Create: text, Update: text, Delete: text})
	case "import":
		return pulumi.Import(pulumi.ID(text))
	case "version":
		return pulumi.Version(text)
	case "pluginDownloadURL":
		return pulumi.PluginDownloadURL(text)
	case "transform":
		return pulumi.Transforms([]pulumi.ResourceTransform{setInput(list[0], list[1])})
	case "wasNamed":
		return pulumi.Aliases([]pulumi.Alias{{Name: pulumi.String(text)}})
	case "wasOrphan":
		return pulumi.Aliases([]pulumi.Alias{{NoParent: pulumi.Bool(true)}})
	case "wasUnder":
		return pulumi.Aliases([]pulumi.Alias{{Parent: other}})
	case "wasTyped":
		var aliases []pulumi.Alias
		for _, typ := range list {
			aliases = append(aliases, pulumi.Alias{Type: pulumi.String(typ)})
		}
		return pulumi.Aliases(aliases)
	}
	panic("unknown option " + name)
}

func (p *program) value(text string) pulumi.Input {
	if reference, ok := strings.CutPrefix(text, "@"); ok {
		name, output, _ := strings.Cut(reference, ".")
		return p.output(name, output)
	}
	switch kind, rest, _ := strings.Cut(text, ":"); kind {
	case "secret":
		return pulumi.ToSecret(p.value(rest))
	case "config":
		if p.ctx.IsConfigSecret(p.ctx.Project() + ":" + rest) {
			return config.RequireSecret(p.ctx, rest)
		}
		return pulumi.String(config.Require(p.ctx, rest))
	case "organization":
		return pulumi.String(p.ctx.Organization())
	case "real":
		if text = rest; p.ctx.DryRun() {
			text = "previewed"
		}
	case "json":
		var v any
		if err := json.Unmarshal([]byte(rest), &v); err != nil {
			panic(err)
		}
		return pulumi.Any(v)
	case "asset":
		return pulumi.NewFileAsset(rest)
	case "archive":
		members := map[string]any{"note": pulumi.NewStringAsset("a note")}
		for path := range strings.SplitSeq(rest, ",") {
			members["in/"+path] = pulumi.NewFileArchive(path)
		}
		return pulumi.NewAssetArchive(members)
	}
	return pulumi.String(text)
}

func (p *program) output(name, output string) pulumi.Input {
	switch r := p.resources[name].(type) {
	case *thing:
		return map[string]pulumi.Input{"id": r.ID(), "value": r.Value, "serial": r.Serial}[output]
	case *group:
		return r.Value
	}
	return p.outputs[name].MapIndex(pulumi.String(output))
}
