package simulation

import (
	"fmt"
	"slices"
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

// session models user code, its SDK and its monitor: the program, or one Construct.
type session struct {
	*call
	project *pulumiProject
	spec    *task.Spec
}

// output is a text that may be unknown, with the resources that it comes from.
type output struct {
	text string
	urns []string
}

func (o output) join(other output) output {
	joined := output{text: o.text + "/" + other.text, urns: slices.Concat(o.urns, other.urns)}
	if o.text == value.Unknown || other.text == value.Unknown {
		joined.text = value.Unknown
	}
	return joined
}

// outputOf takes what is missing from an answer for unknown, as the SDKs do.
func outputOf(properties value.Map, name string, urns ...string) output {
	text, known := properties[name].(string)
	if !known {
		text = value.Unknown
	}
	return output{text: text, urns: urns}
}

func (p *pulumiProject) runSession(c *call) {
	s := &session{call: c, project: p, spec: must(task.Decode[task.Spec](c.Seat.Spec))}
	construct := must(task.Decode[task.Job](c.Task.Payload)).Session.Construct
	if construct == nil {
		s.runProgram()
		return
	}
	var request pulumirpc.ConstructRequest
	check(proto.Unmarshal(construct, &request))
	s.ask(task.AskStarted, task.Encode(task.Started{Plugin: "1.0.0"}), func(*task.Reply) { s.construct(&request) })
}

func (s *session) runProgram() {
	root := &pulumirpc.RegisterResourceRequest{Type: urn.RootType, Name: urn.Name(s.spec.Project.Root())}
	s.register(root, func(stack *pulumirpc.RegisterResourceResponse) {
		s.declareAll(s.project.declarations, stack.Urn, output{}, func(all output) {
			s.registerOutputs(stack.Urn, all, func() {
				s.settle(-1, s.w.now, func(activity int) { s.finish(engine.Result{Data: task.Encode(activity)}) })
			})
		})
	})
}

func (s *session) construct(request *pulumirpc.ConstructRequest) {
	d := s.project.components[request.Name]
	input := outputOf(value.FromStruct(request.Inputs), "value", request.InputDependencies["value"].GetUrns()...)
	self := &pulumirpc.RegisterResourceRequest{Type: request.Type, Name: request.Name, Parent: request.Parent}
	s.register(self, func(component *pulumirpc.RegisterResourceResponse) {
		returnWith := func(result output) {
			response := &pulumirpc.ConstructResponse{
				Urn: component.Urn, State: value.ToStruct(value.Map{"output": result.text}),
				StateDependencies: map[string]*pulumirpc.ConstructResponse_PropertyDependencies{"output": {Urns: result.urns}},
			}
			s.settle(-1, s.w.now, func(int) {
				s.ask(task.AskSettled, must(proto.Marshal(response)), func(*task.Reply) { s.finish(engine.Result{}) })
			})
		}
		children := s.declareAll(d.children, component.Urn, input, func(all output) { s.registerOutputs(component.Urn, all, func() {}) })
		if d.awaits {
			children[d.children[0]].then(returnWith)
		} else {
			returnWith(output{text: d.name})
		}
	})
}

// promise is an output that is yet to come.
type promise struct {
	result  *output
	waiters []func(output)
}

func (p *promise) then(do func(output)) {
	if p.result != nil {
		do(*p.result)
	} else {
		p.waiters = append(p.waiters, do)
	}
}

func (p *promise) resolve(result output) {
	p.result = &result
	for _, do := range p.waiters {
		do(result)
	}
}

type promises map[*declaration]*promise

// joined waits for some declarations, and joins their outputs to a first one.
func (ps promises) joined(first output, from []*declaration, then func(output)) {
	if len(from) == 0 {
		then(first)
		return
	}
	ps[from[0]].then(func(next output) { ps.joined(first.join(next), from[1:], then) })
}

// declareAll makes each declaration as soon as its inputs are there, and gives done all the outputs.
func (s *session) declareAll(list []*declaration, parent string, input output, done func(output)) promises {
	ps := promises{}
	for _, d := range list {
		ps[d] = &promise{}
		version := d.versions[s.run.round]
		if version.absent {
			ps[d].resolve(output{})
			continue
		}
		ps.joined(output{text: fmt.Sprint(version.value)}.join(input), d.valueFrom, func(val output) {
			ps.joined(output{text: fmt.Sprint(version.image)}, d.imageFrom, func(image output) {
				s.declare(d, parent, val, image, ps[d].resolve)
			})
		})
	}
	ps.joined(output{}, list, done)
	return ps
}

func (s *session) declare(d *declaration, parent string, val, image output, done func(output)) {
	if d.typ == lookupToken {
		s.invoke(val, done)
		return
	}
	request := &pulumirpc.RegisterResourceRequest{
		Type: d.typ, Name: d.name, Parent: parent, Custom: d.children == nil, Remote: d.typ == componentType,
		Object:       value.ToStruct(value.Map{"name": d.name, "value": val.text, "image": image.text}),
		Dependencies: slices.Concat(val.urns, image.urns), DeleteBeforeReplace: d.deleteFirst,
		PropertyDependencies: map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{"value": {Urns: val.urns}, "image": {Urns: image.urns}},
	}
	s.register(request, func(response *pulumirpc.RegisterResourceResponse) {
		properties := value.FromStruct(response.Object)
		switch d.typ {
		case groupType:
			s.declareAll(d.children, response.Urn, val, func(all output) { s.registerOutputs(response.Urn, all, func() { done(all) }) })
		case componentType:
			s.auditBarrier(d, response.Urn)
			done(outputOf(properties, "output", response.PropertyDependencies["output"].GetUrns()...))
		default:
			done(outputOf(properties, "output", response.Urn))
		}
	})
}

// auditBarrier holds that a component is done only when all its children are committed.
// Those that a pending create holds back never are.
func (s *session) auditBarrier(component *declaration, parent string) {
	if s.spec.Preview || !s.run.open || len(s.run.stack.Pending) > 0 {
		return
	}
	s.w.seen["barrier"]++
	for _, child := range component.children {
		if child.typ == lookupToken || child.versions[s.run.round].absent {
			continue
		}
		r := record.Resource{URN: urn.New(s.spec.Project.Stack, s.spec.Project.Name, parent, child.typ, child.name)}
		if s.run.stack.Records[r.Key()] == nil {
			s.w.fail("barrier closed early: %s of %s is done, and %s is not in the state", component.name, s.run.id, child.name)
		}
	}
}

func (s *session) invoke(argument output, done func(output)) {
	if argument.text == value.Unknown {
		done(argument)
		return
	}
	request := &pulumirpc.ResourceInvokeRequest{Tok: lookupToken, Args: value.ToStruct(value.Map{"value": argument.text})}
	var response pulumirpc.ResourceInvokeResponse
	s.relay(task.AskInvoke, request, &response, func() { done(outputOf(value.FromStruct(response.Return), "output", argument.urns...)) })
}

func (s *session) register(request *pulumirpc.RegisterResourceRequest, done func(*pulumirpc.RegisterResourceResponse)) {
	request.AcceptSecrets = true
	request.SupportsPartialValues = true
	request.SupportsResultReporting = true
	var response pulumirpc.RegisterResourceResponse
	s.relay(task.AskRegister, request, &response, func() { done(&response) })
}

func (s *session) registerOutputs(owner string, all output, done func()) {
	request := &pulumirpc.RegisterResourceOutputsRequest{Urn: owner, Outputs: value.ToStruct(value.Map{"all": all.text})}
	s.ask(task.AskOutputs, must(proto.Marshal(request)), func(*task.Reply) { done() })
}

func (s *session) relay(kind task.AskKind, request, response proto.Message, done func()) {
	s.ask(kind, must(proto.Marshal(request)), func(reply *task.Reply) {
		check(proto.Unmarshal(reply.Body, response))
		done()
	})
}

// ask ends the session at an error, which this user code does not handle.
func (s *session) ask(kind task.AskKind, body []byte, done func(*task.Reply)) {
	s.call.ask(task.Encode(task.Ask{Kind: kind, Body: body}), func(data []byte) {
		reply := must(task.Decode[task.Reply](data))
		if reply.Error != "" {
			s.finish(engine.Result{Status: engine.Failed, Diags: diag.Errorf("The program failed", "%s", reply.Error)})
			return
		}
		done(reply)
	})
}

// settle is monitor.Monitor.Settle on the virtual clock.
func (s *session) settle(activity int, since time.Time, done func(activity int)) {
	asked := s.w.now
	s.ask(task.AskIdle, nil, func(reply *task.Reply) {
		if reply.Quiet == 0 || reply.Activity == activity && asked.Sub(since) >= reply.Quiet {
			done(reply.Activity)
			return
		}
		if reply.Activity != activity {
			activity = max(activity, reply.Activity)
			since = s.w.now
		}
		s.after(min(reply.Quiet-s.w.now.Sub(since), 500*time.Millisecond), func() { s.settle(activity, since, done) })
	})
}
