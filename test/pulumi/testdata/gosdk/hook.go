package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// hook registers a hook for each occasion, all of which the option +hooks=NAME binds. They
// write to the cloud's ledger. One fails if its occasion, such as "afterCreate", is among the
// words, and waits for the file "open" if "gate" is.
func (p *program) hook(name string, words []string) error {
	binding := &pulumi.ResourceHookBinding{}
	p.hooks[name] = binding
	options := &pulumi.ResourceHookOptions{OnDryRun: slices.Contains(words, "onDryRun"), IgnoreErrors: slices.Contains(words, "ignoreErrors")}
	for occasion, list := range map[string]*[]*pulumi.ResourceHook{
		"beforeCreate": &binding.BeforeCreate, "afterCreate": &binding.AfterCreate, "beforeUpdate": &binding.BeforeUpdate,
		"afterUpdate": &binding.AfterUpdate, "beforeDelete": &binding.BeforeDelete, "afterDelete": &binding.AfterDelete,
	} {
		hook, err := p.ctx.RegisterResourceHook(name+"-"+occasion, func(args *pulumi.ResourceHookArgs) error {
			note(map[string]any{"occasion": occasion, "urn": args.URN, "name": args.Name, "id": args.ID, "hookInPreview": inPreview(p.ctx),
				"values": []string{show(args.OldInputs), show(args.NewInputs), show(args.OldOutputs), show(args.NewOutputs)}})
			if slices.Contains(words, "gate") {
				awaitFile("open")
			}
			if slices.Contains(words, occasion) {
				return errors.New("the hook is told to fail")
			}
			return nil
		}, options)
		if err != nil {
			return err
		}
		*list = append(*list, hook)
	}
	return nil
}

// errorHook registers a hook that has a step tried so many times.
func (p *program) errorHook(name, tries string) error {
	most, _ := strconv.Atoi(tries)
	hook, err := p.ctx.RegisterErrorHook(name, func(args *pulumi.ErrorHookArgs) (bool, error) {
		note(map[string]any{"occasion": "onError", "urn": args.URN, "name": args.Name, "operation": args.FailedOperation, "errors": len(args.Errors)})
		return len(args.Errors) < most, nil
	})
	p.hooks[name] = &pulumi.ResourceHookBinding{OnError: []*pulumi.ErrorHook{hook}}
	return err
}

func show(m resource.PropertyMap) string { return resource.NewProperty(m).String() }

func note(request map[string]any) {
	line, _ := json.Marshal(map[string]any{"call": "Hook", "request": request})
	ledger, err := os.OpenFile(filepath.Join(os.Getenv("TOY_CLOUD"), "ledger"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	defer ledger.Close()
	if _, err := ledger.Write(append(line, '\n')); err != nil {
		panic(err)
	}
}

// inPreview gives true or nil.
func inPreview(ctx *pulumi.Context) any {
	if ctx.DryRun() {
		return true
	}
	return nil
}
