// Command automation drives whatever `pulumi` is on PATH through the Automation API, and
// writes one line of JSON for each step. ../../automation/driver.js does the same on Node.
//
//	automation life|ten local|inline CLOUD BACKEND
//
// With no argument it is the program of a local project.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/opthistory"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optimport"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type (
	object   = map[string]any
	listener = chan<- events.EngineEvent
)

type driver struct {
	inline         bool
	cloud, backend string
}

var (
	ctx      = context.Background()
	byPath   = &auto.ConfigOptions{Path: true}
	password = auto.ConfigValue{Value: "open sesame", Secret: true}
)

func main() {
	if len(os.Args) == 1 {
		pulumi.Run(program)
		return
	}
	d := driver{os.Args[2] == "inline", os.Args[3], os.Args[4]}
	map[string]func(){"life": d.life, "ten": d.ten}[os.Args[1]]()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func (d driver) open(how, name string) (auto.Stack, error) {
	if d.inline {
		return map[string]func(context.Context, string, string, pulumi.RunFunc, ...auto.LocalWorkspaceOption) (auto.Stack, error){
			"new": auto.NewStackInlineSource, "select": auto.SelectStackInlineSource, "upsert": auto.UpsertStackInlineSource,
		}[how](ctx, name, "demo", program)
	}
	return map[string]func(context.Context, string, string, ...auto.LocalWorkspaceOption) (auto.Stack, error){
		"new": auto.NewStackLocalSource, "select": auto.SelectStackLocalSource, "upsert": auto.UpsertStackLocalSource,
	}[how](ctx, name, must(os.Getwd()))
}

func step(name string, work func(listener) (any, error)) {
	// The SDK has sent all events by the time that it returns.
	heard := make(chan events.EngineEvent, 1000)
	result, err := work(heard)
	var all []events.EngineEvent
	for len(heard) > 0 {
		all = append(all, <-heard)
	}
	line := object{"step": name, "events": all, "result": result}
	if err != nil {
		line = object{"step": name, "events": all, "error": kindOf(err), "text": err.Error()}
	}
	check(json.NewEncoder(os.Stdout).Encode(line))
}

func kindOf(err error) string {
	switch {
	case auto.IsSelectStack404Error(err):
		return "StackNotFoundError"
	case auto.IsCreateStack409Error(err):
		return "StackAlreadyExistsError"
	case auto.IsConcurrentUpdateError(err):
		return "ConcurrentUpdateError"
	}
	return "CommandError"
}

func (d driver) object(id string) string { return filepath.Join(d.cloud, "objects", id) }

func (d driver) await(id string) {
	for {
		if _, err := os.Stat(d.object(id)); err == nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (d driver) life() {
	step("select a missing stack", func(listener) (any, error) { _, err := d.open("select", "dev"); return nil, err })
	s := must(d.open("upsert", "dev"))
	step("make it again", func(listener) (any, error) { _, err := d.open("new", "dev"); return nil, err })
	d.configure(s)
	d.update(s)
	d.contend(s)
	d.finish(s)
}

func (driver) configure(s auto.Stack) {
	step("set config", func(listener) (any, error) {
		check(s.SetAllConfig(ctx, auto.ConfigMap{"password": password, "spare": {Value: "-1"}}))
		check(s.SetAllConfigJson(ctx, `{"size": {"value": "small", "secret": false}}`, nil))
		check(s.SetConfigWithOptions(ctx, "site.value", auto.ConfigValue{Value: "hello"}, byPath))
		check(s.SetConfigWithOptions(ctx, "site.token", auto.ConfigValue{Value: "--not a flag", Secret: true}, byPath))
		check(s.RemoveConfig(ctx, "spare"))
		hidden := must(s.GetAllConfigWithOptions(ctx, &auto.GetAllConfigOptions{}))
		return object{"all": must(s.GetAllConfig(ctx)), "hidden": hidden, "one": must(s.GetConfigWithOptions(ctx, "site.token", byPath))}, nil
	})
	step("tags", func(listener) (any, error) {
		check(s.SetTag(ctx, "team", "web"))
		return object{"one": must(s.GetTag(ctx, "team")), "all": must(s.ListTags(ctx))}, nil
	})
}

func up(ctx context.Context, s auto.Stack, options ...optup.Option) func(listener) (any, error) {
	return func(l listener) (any, error) {
		r, err := s.Up(ctx, append(options, optup.EventStreams(l))...)
		return object{"outputs": r.Outputs, "summary": r.Summary}, err
	}
}

func preview(s auto.Stack, options ...optpreview.Option) func(listener) (any, error) {
	return func(l listener) (any, error) {
		r, err := s.Preview(ctx, append(options, optpreview.EventStreams(l))...)
		return r.ChangeSummary, err
	}
}

func (driver) update(s auto.Stack) {
	step("preview", preview(s))
	step("up", up(ctx, s, optup.Message("the first")))
	step("stacks", func(listener) (any, error) {
		return object{"all": must(s.Workspace().ListStacks(ctx)), "user": must(s.Workspace().WhoAmI(ctx))}, nil
	})
	check(s.SetAllConfigWithOptions(ctx, auto.ConfigMap{"size": {Value: "large"}, "site.value": {Value: "goodbye"}}, byPath))
	step("expect no changes", preview(s, optpreview.ExpectNoChanges()))
	step("update and replace", up(ctx, s))
}

func setExtra(s auto.Stack, inputs string) {
	check(s.SetConfig(ctx, "extra", auto.ConfigValue{Value: inputs}))
}

func (d driver) contend(s auto.Stack) {
	refused := func(listener) (any, error) { _, err := s.Refresh(ctx); return nil, err }
	setExtra(s, `{"gate": "open"}`)
	var held sync.WaitGroup
	held.Go(func() { step("up that is held", up(ctx, s)) })
	d.await("dev-extra-1")
	step("a second update at once", refused)
	step("outputs meanwhile", func(listener) (any, error) { return s.Outputs(ctx) })
	check(os.WriteFile(filepath.Join(d.cloud, "open"), nil, 0o600))
	held.Wait()

	locks := filepath.Join(d.backend, ".pulumi/locks/organization/demo/dev")
	check(os.MkdirAll(locks, 0o700))
	check(os.WriteFile(filepath.Join(locks, "dead.json"), []byte(`{"pid": 1, "username": "gone", "hostname": "elsewhere", "timestamp": "2020-01-01T00:00:00Z"}`), 0o600))
	step("a lock that was left behind", refused)
	step("cancel", func(listener) (any, error) { return nil, s.Cancel(ctx) })
	check(os.Remove(d.object("dev-extra-1")))
	step("refresh", func(l listener) (any, error) {
		r, err := s.Refresh(ctx, optrefresh.EventStreams(l))
		return r.Summary, err
	})

	setExtra(s, `{"fail": "create"}`)
	step("up that fails", up(ctx, s))
	setExtra(s, `{"stall": "partial"}`)
	stoppable, stop := context.WithCancel(ctx)
	go func() {
		d.await("dev-extra-2")
		stop()
	}()
	step("up that is interrupted", func(listener) (any, error) { _, err := s.Up(stoppable); return nil, err })
}

func (d driver) finish(s auto.Stack) {
	step("refresh config", func(listener) (any, error) {
		check(s.RemoveAllConfig(ctx, []string{"extra", "size"}))
		return s.RefreshConfig(ctx)
	})
	step("change the secrets provider", func(listener) (any, error) {
		next := "another passphrase"
		check(s.ChangeSecretsProvider(ctx, "passphrase", &auto.ChangeSecretsProviderOptions{NewPassphrase: &next}))
		s.Workspace().SetEnvVar("PULUMI_CONFIG_PASSPHRASE", next)
		return s.GetConfig(ctx, "password")
	})
	step("export and import", func(listener) (any, error) {
		check(s.Import(ctx, must(s.Export(ctx))))
		var deployment struct{ Resources []any }
		err := json.Unmarshal(must(s.Export(ctx)).Deployment, &deployment)
		return deployment.Resources, err
	})
	check(os.WriteFile(d.object("found-1"), []byte(`{"value": "by hand"}`), 0o600))
	step("import a resource", func(listener) (any, error) {
		found := []*optimport.ImportResource{{Type: "toy:index:Thing", Name: "found", ID: "found-1"}}
		r, err := s.ImportResources(ctx, optimport.Resources(found), optimport.Protect(false), optimport.GenerateCode(false))
		return r.Summary, err
	})
	step("remove a stack that has resources", func(listener) (any, error) { return nil, s.Workspace().RemoveStack(ctx, "dev") })
	step("destroy", func(l listener) (any, error) {
		r, err := s.Destroy(ctx, optdestroy.EventStreams(l))
		return r.Summary, err
	})
	step("history", func(listener) (any, error) { return s.History(ctx, 2, 1, opthistory.ShowSecrets(true)) })
	step("remove", func(listener) (any, error) {
		check(s.Workspace().RemoveStack(ctx, "dev"))
		return s.Workspace().ListStacks(ctx)
	})
}

// ten makes sites, of which the cloud answers no create until all have begun.
func (d driver) ten() {
	one := func(name string) (any, error) {
		s := must(d.open("new", name))
		check(s.SetAllConfig(ctx, auto.ConfigMap{"password": password, "size": {Value: "small"}, "site": {Value: `{"meet": "10"}`}}))
		r := must(s.Up(ctx))
		must(s.Destroy(ctx))
		return r.Outputs["site"].Value, s.Workspace().RemoveStack(ctx, name)
	}
	step("ten", func(listener) (any, error) {
		sites := make([]any, 10)
		failures := make([]error, len(sites))
		var all sync.WaitGroup
		for i := range sites {
			all.Go(func() { sites[i], failures[i] = one(fmt.Sprint("s", i)) })
		}
		all.Wait()
		return sites, errors.Join(failures...)
	})
}
