package pulumi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// event is one of Pulumi's engine events, of any kind.
type event struct {
	Kind     string
	Metadata struct {
		Op, URN string
		Diffs   []string
		Logical bool
	}
	Result, Severity, Message string
	ResourceChanges           map[string]int
}

func parseEvents(log string) []event {
	var events []event
	for line := range strings.Lines(log) {
		var fields map[string]json.RawMessage
		must(0, json.Unmarshal([]byte(line), &fields))
		for kind, payload := range fields {
			if strings.HasSuffix(kind, "Event") {
				e := event{Kind: kind}
				must(0, json.Unmarshal(payload, &e))
				events = append(events, e)
			}
		}
	}
	return events
}

func (s stack) events(file string) []event { return parseEvents(s.Read(file)) }

// wantEvents compares the events about things, and those that begin and end a run.
func wantEvents(t *testing.T, events []event, want ...string) {
	t.Helper()
	var got []string
	for _, e := range events {
		name, isThing := strings.CutPrefix(e.Metadata.URN, thingURN(""))
		switch {
		case isThing:
			got = append(got, fmt.Sprint(e.Kind, " ", e.Metadata.Op, " ", name))
		case e.Kind == "summaryEvent":
			got = append(got, fmt.Sprint(e.Result, " ", e.ResourceChanges))
		case e.Kind == "preludeEvent", e.Kind == "cancelEvent":
			got = append(got, e.Kind)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the events are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// caller is what a program on the Automation API serves: an event log and an inline program.
type caller struct {
	pulumirpc.UnimplementedEventsServer
	pulumirpc.UnimplementedLanguageRuntimeServer
	address string
	stack   stack

	mu  sync.Mutex
	log strings.Builder
}

func newCaller(s stack) *caller {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	c := &caller{address: listener.Addr().String(), stack: s}
	server := grpc.NewServer()
	pulumirpc.RegisterEventsServer(server, c)
	pulumirpc.RegisterLanguageRuntimeServer(server, c)
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(server.Stop)
	return c
}

func (c *caller) StreamEvents(stream grpc.ClientStreamingServer[pulumirpc.EventRequest, emptypb.Empty]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log.Reset()
	for {
		req, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&emptypb.Empty{})
		}
		if err != nil {
			return err
		}
		c.log.WriteString(req.Event)
	}
}

func (c *caller) events() []event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return parseEvents(c.log.String())
}

func (c *caller) Run(ctx context.Context, req *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	program := exec.CommandContext(ctx, goSDK(c.stack.t))
	program.Dir = c.stack.Dir
	program.Env = []string{c.stack.env(), "PULUMI_MONITOR=" + req.MonitorAddress, "PULUMI_ENGINE=" + req.Args[0],
		"PULUMI_PROJECT=" + req.Project, "PULUMI_STACK=" + req.Stack, fmt.Sprint("PULUMI_DRY_RUN=", req.DryRun)}
	if err := program.Run(); err != nil {
		return &pulumirpc.RunResponse{Error: err.Error()}, nil
	}
	return &pulumirpc.RunResponse{}, nil
}

// inline makes a stack whose own runtime cannot be started.
func inline(t *testing.T, c cloud, env ...string) (stack, *caller) {
	s := newProject(t, c, "-- Pulumi.yaml --\nname: demo\nruntime: none\n", env...)
	return s, newCaller(s)
}

func (c *caller) args(args ...string) []string {
	return append(args, "--client="+c.address, "--event-log", "tcp://"+c.address, "--exec-kind=auto.inline")
}

func TestAnInlineProgramAndItsEvents(t *testing.T) {
	t.Parallel()
	s, c := inline(t, newCloud(t))
	s.with("thing a fixed=1")
	s.Flotilla(c.args("up", "--yes", "--skip-preview")...).OK()
	wantEvents(t, c.events(), "preludeEvent", "resourcePreEvent create a", "resOutputsEvent create a", "succeeded map[create:2]", "cancelEvent")

	s.with("thing a fixed=2")
	s.Flotilla(c.args("preview")...).OK()
	wantEvents(t, c.events(), "preludeEvent", "resourcePreEvent create-replacement a", "resOutputsEvent create-replacement a",
		"resourcePreEvent replace a", "resOutputsEvent replace a", "resourcePreEvent delete-replaced a", "resOutputsEvent delete-replaced a",
		"succeeded map[replace:1 same:1]", "cancelEvent")

	s.with("thing b fail=create")
	s.Flotilla(c.args("up", "--yes", "--skip-preview")...).Exits(1)
	wantEvents(t, c.events(), "preludeEvent", "resourcePreEvent create b", "resOpFailedEvent create b", "failed map[same:1]", "cancelEvent")

	s.with("exit 3")
	if out := s.Flotilla(c.args("up", "--yes", "--skip-preview")...).Exits(1).Stdout; !strings.Contains(out, "an unhandled error occurred:") {
		t.Errorf("the SDKs would not know the error by this output:\n%s", out)
	}
	s.has("a-1")
}

func TestATakeoverRepeatsNoEventAndNoHook(t *testing.T) {
	t.Parallel()
	cloud := newCloud(t)
	fleet := harness.StartFleet(t, harness.FleetOptions{Lease: 3 * time.Second, Env: []string{cloud.env()}})
	s, c := inline(t, cloud, fleet.Env())
	const hooks = "hook quick\nhook slow gate\nerrorhook twice 2\n"
	s.write("open", "")
	s.with(hooks + "thing old +hooks=slow")
	s.Flotilla(c.args("up", "--yes")...).OK()
	must(0, os.Remove(filepath.Join(s.dir, "open")))
	s.write("ledger", "")

	s.with(hooks + "thing a +hooks=quick\nthing bad needs=@a.id fail=create +hooks=twice")
	up := s.Start(c.args("up", "--yes", "--skip-preview", "--continue-on-error")...)
	harness.Eventually(t, "the delete hook runs", func() bool { return s.callsAbout("old") > 0 })
	first := fleet.Coordinators[0]
	fleet.AddCoordinator()
	first.Kill()
	s.write("open", "")
	up.Wait().Exits(1).Says("the cloud refuses")

	s.has("a-1")
	wantEvents(t, c.events(), "preludeEvent", "resourcePreEvent create a", "resOutputsEvent create a", "resourcePreEvent create bad",
		"resOpFailedEvent create bad", "resourcePreEvent delete old", "resOutputsEvent delete old", "failed map[create:1 delete:1 same:1]", "cancelEvent")
	want := []string{"beforeCreate a", "afterCreate a", "onError bad", "onError bad", "beforeDelete old", "afterDelete old"}
	if got := s.hookCalls(); !slices.Equal(got, want) {
		t.Errorf("the hooks ran as %q, want %q", got, want)
	}
}

func (c cloud) hookCalls() (calls []string) {
	for _, e := range c.ledger() {
		if e.Call == "Hook" {
			calls = append(calls, fmt.Sprint(e.Request["occasion"], " ", e.Request["name"]))
		}
	}
	return calls
}

func TestEventsHoldNoSecret(t *testing.T) {
	const secret = "hunter2-hunter2"
	s := start(t, "thing a value=config:password copied="+secret+" +replacementTrigger=config:password\n"+
		"thing b value=secret:"+secret+"-too fail=create +dependsOn=a\nexport out @a.value")
	s.Flotilla("config", "set", "--secret", "password", secret).OK()
	s.up("--event-log", "events", "--continue-on-error", "--show-secrets").Exits(1).Says(`out: "` + secret)
	log := s.Read("events")
	if strings.Contains(log, secret) || !strings.Contains(log, `"ciphertext":"[secret]"`) || !strings.Contains(log, `"demo:password":"[secret]"`) {
		t.Errorf("the event log is\n%s", log)
	}
	s.Flotilla("preview", "--event-log", "nowhere/events").Exits(1).Says("The event log cannot be opened", "nowhere/events")
}
