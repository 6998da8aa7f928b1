package program

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

// hooks runs the functions that user code has named for the occasions in a resource's life.
// Each call has a key, so a later owner hears how it ended and does not make it again.
type hooks struct {
	work    *work
	secrets value.Map

	registered map[hookName]*hook
	// waiting has what an earlier owner found registered, and this one has yet to hear of.
	waiting map[hookName][]func(*hook)
	// running counts the calls under way, which work.busy counts too.
	running int
}

// hookName tells hooks apart. Those for errors have names of their own.
type hookName struct {
	name     string
	forError bool
}

func nameOf(name string, on record.Occasion) hookName { return hookName{name, on == record.OnError} }

type hook struct {
	callback
	inPreview, mayFail bool
}

func newHooks(w *work, secrets value.Map) *hooks {
	return &hooks{work: w, secrets: secrets, registered: map[hookName]*hook{}, waiting: map[hookName][]func(*hook){}}
}

func (h *hooks) register(r *request, req *pulumirpc.RegisterResourceHookRequest) {
	h.add(r, hookName{name: req.Name}, &hook{callback{req.Callback, r.from}, req.OnDryRun, req.IgnoreErrors})
}

func (h *hooks) registerForErrors(r *request, req *pulumirpc.RegisterErrorHookRequest) {
	h.add(r, nameOf(req.Name, record.OnError), &hook{callback: callback{req.Callback, r.from}, inPreview: true})
}

func (h *hooks) add(r *request, name hookName, added *hook) {
	switch {
	case name.name == "" || added.Callback == nil:
		r.refuse(errors.New("a hook needs a name and a function"))
	case h.registered[name] != nil:
		r.refuse(fmt.Errorf("a hook is already registered for the name %q", name.name))
	default:
		h.registered[name] = added
		r.answer(nil)
		for _, then := range h.waiting[name] {
			then(added)
		}
		delete(h.waiting, name)
	}
}

// lackedBy returns the name of a delete hook of a stored resource that nothing has registered, or "".
func (h *hooks) lackedBy(r *record.Resource) string {
	for _, name := range slices.Concat(r.Hooks(record.BeforeDelete), r.Hooks(record.AfterDelete)) {
		if h.registered[hookName{name: name}] == nil {
			return name
		}
	}
	return ""
}

// find hands on a hook, or nil. A stored resource may name one that the program registers only later.
func (h *hooks) find(key string, name hookName, then func(*hook)) {
	wasThere := recorded(h.work, key+"/registered", func() bool { return h.registered[name] != nil })
	switch {
	case !wasThere:
		then(nil)
	case h.registered[name] == nil:
		h.waiting[name] = append(h.waiting[name], then)
	default:
		then(h.registered[name])
	}
}

// occasion is one point in the step of a resource. old is nil in a create, and new in a delete.
type occasion struct {
	on record.Occasion
	// key is that of the step's call.
	key      string
	old, new *record.Resource
}

func (o occasion) resource() *record.Resource { return cmp.Or(o.new, o.old) }

// run calls the hooks of an occasion in turn, up to the first that fails.
func (h *hooks) run(o occasion, then func(failure diag.List)) {
	if len(o.resource().Hooks(o.on)) == 0 {
		then(nil)
		return
	}
	h.each(o, o.request(), func(data []byte) error {
		var resp pulumirpc.ResourceHookResponse
		return cmp.Or(proto.Unmarshal(data, &resp), textError(resp.Error))
	}, then)
}

// mostTries ends a step whose error hooks never give up.
const mostTries = 100

// afterFailure asks the error hooks whether a step that has failed is to be tried again.
// failures has the errors of all its tries, the latest first.
func (h *hooks) afterFailure(o occasion, action engine.Action, failures []string, then func(again bool)) {
	o.on = record.OnError
	if len(o.resource().Hooks(o.on)) == 0 || h.work.halted || len(failures) >= mostTries {
		then(false)
		return
	}
	req := o.request()
	request := &pulumirpc.ErrorHookRequest{Urn: req.Urn, Id: req.Id, Name: req.Name, Type: req.Type, OldOptions: req.OldOptions, NewOptions: req.NewOptions,
		NewInputs: req.NewInputs, OldInputs: req.OldInputs, OldOutputs: req.OldOutputs, FailedOperation: string(action), Errors: failures}
	again := false
	h.each(o, request, func(data []byte) error {
		var resp pulumirpc.ErrorHookResponse
		err := proto.Unmarshal(data, &resp)
		again = again || resp.Retry
		return cmp.Or(err, textError(resp.Error))
	}, func(failure diag.List) {
		h.work.report.note(failure)
		again = again && failure == nil
		if again {
			// These are Pulumi's words, which listeners to its events look for.
			summary := fmt.Sprintf("retrying %s due to on-error hook request (%d/%d)", action, len(failures), mostTries)
			h.work.report.note(diag.Warningf(summary, "%s", failures[0]).About(req.Urn))
		}
		then(again)
	})
}

func textError(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

func (h *hooks) each(o occasion, request proto.Message, take func([]byte) error, then func(failure diag.List)) {
	r := o.resource()
	names := r.Hooks(o.on)
	var next func(i int)
	next = func(i int) {
		if i == len(names) {
			then(nil)
			return
		}
		key := h.work.phase + "/hook/" + o.key + "/" + string(o.on) + "/" + strconv.Itoa(i)
		h.find(key, nameOf(names[i], o.on), func(found *hook) {
			switch {
			case found == nil:
				then(diag.Errorf("A hook is missing", "The program has not registered the hook %q.", names[i]).About(r.URN))
			case h.work.preview && (!found.inPreview || h.work.rehearsal):
				next(i + 1)
			default:
				h.call(key, found, r.URN, request, take, func(err error) {
					failure := h.failure(o, names[i], err, found.mayFail)
					if failure.HasErrors() {
						then(failure)
						return
					}
					h.work.report.note(failure)
					next(i + 1)
				})
			}
		})
	}
	next(0)
}

func (h *hooks) failure(o occasion, name string, err error, onlyWarns bool) diag.List {
	if err == nil {
		return nil
	}
	secrets := []any{h.secrets}
	for _, r := range []*record.Resource{o.old, o.new} {
		if r != nil {
			secrets = append(secrets, r.Inputs, r.Outputs)
		}
	}
	detail := fmt.Sprintf("%s hook %q failed: %s", o.on, name, value.Redactor(secrets...)(err.Error()))
	return diag.List{{Warning: onlyWarns, Summary: "A hook failed", Detail: detail, Address: o.resource().URN}}
}

func (h *hooks) call(key string, hook *hook, address string, request proto.Message, take func([]byte) error, then func(error)) {
	c, err := hook.call(key, address, request)
	if err != nil {
		then(err)
		return
	}
	var outcome engine.Outcome
	done := h.work.track(func() {
		switch {
		case h.work.stage == ended:
		case outcome.Status == engine.OK:
			then(take(outcome.Data))
		case outcome.Status == engine.NotStarted:
			h.work.fail(outcome.Diags)
		default:
			then(outcome.Diags.Err())
		}
	})
	h.running++
	h.work.host.Call(c, func(o engine.Outcome) {
		h.running--
		outcome = o
		done()
	})
}

func (o occasion) request() *pulumirpc.ResourceHookRequest {
	r := o.resource()
	req := &pulumirpc.ResourceHookRequest{Urn: r.URN, Id: r.ID, Name: urn.Name(r.URN), Type: r.Type()}
	if o.old != nil {
		req.OldInputs = value.ToStruct(o.old.Inputs)
		req.OldOutputs = value.ToStruct(o.old.Outputs)
		req.OldOptions = optionsOf(o.old)
	}
	if o.new != nil {
		req.NewInputs = value.ToStruct(o.new.Inputs)
		req.NewOptions = optionsOf(o.new)
	}
	if o.on == record.AfterCreate || o.on == record.AfterUpdate {
		req.NewOutputs = value.ToStruct(o.new.Outputs)
	}
	return req
}

func optionsOf(r *record.Resource) *pulumirpc.ResourceOptions {
	options := &pulumirpc.ResourceOptions{
		Parent: r.Parent, Provider: r.Provider, DependsOn: r.Dependencies, DeletedWith: r.DeletedWith, ReplaceWith: r.ReplaceWith(),
		Protect: &r.Protect, RetainOnDelete: &r.RetainOnDelete, Import: r.ImportID, AdditionalSecretOutputs: r.SecretOutputs,
		IgnoreChanges: r.IgnoreChanges, ReplaceOnChanges: r.ReplaceOnChanges, HideDiff: r.HideDiffs(),
		Hooks: &pulumirpc.RegisterResourceRequest_ResourceHooksBinding{
			BeforeCreate: r.Hooks(record.BeforeCreate), AfterCreate: r.Hooks(record.AfterCreate),
			BeforeUpdate: r.Hooks(record.BeforeUpdate), AfterUpdate: r.Hooks(record.AfterUpdate),
			BeforeDelete: r.Hooks(record.BeforeDelete), AfterDelete: r.Hooks(record.AfterDelete), OnError: r.Hooks(record.OnError),
		},
	}
	for _, u := range r.Aliases {
		options.Aliases = append(options.Aliases, &pulumirpc.Alias{Alias: &pulumirpc.Alias_Urn{Urn: u}})
	}
	if t := r.Timeouts; t != (record.Timeouts{}) {
		options.CustomTimeouts = &pulumirpc.RegisterResourceRequest_CustomTimeouts{
			Create: durationText(t.Create), Update: durationText(t.Update), Delete: durationText(t.Delete), Read: durationText(t.Read)}
	}
	return options
}

func durationText(seconds float64) string {
	if seconds == 0 {
		return ""
	}
	return time.Duration(seconds * float64(time.Second)).String()
}

func hookNames(b *pulumirpc.RegisterResourceRequest_ResourceHooksBinding) map[record.Occasion][]string {
	if b == nil {
		return nil
	}
	return map[record.Occasion][]string{
		record.BeforeCreate: b.BeforeCreate, record.AfterCreate: b.AfterCreate,
		record.BeforeUpdate: b.BeforeUpdate, record.AfterUpdate: b.AfterUpdate,
		record.BeforeDelete: b.BeforeDelete, record.AfterDelete: b.AfterDelete, record.OnError: b.OnError,
	}
}

// before and after return the occasions around a node's step. One that changes nothing has none.
func (n *node) before() occasion { return n.occasion(record.BeforeCreate, record.BeforeUpdate) }
func (n *node) after() occasion  { return n.occasion(record.AfterCreate, record.AfterUpdate) }

func (n *node) occasion(inCreate, inUpdate record.Occasion) occasion {
	o := occasion{key: n.key, new: n.res}
	switch n.op {
	case task.OpCreate, task.OpReplace:
		o.on = inCreate
	case task.OpUpdate:
		o.on = inUpdate
		o.old = n.old.Resource
	}
	return o
}
