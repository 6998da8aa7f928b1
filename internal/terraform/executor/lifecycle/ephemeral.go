package lifecycle

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/step"
)

// An ephemeral resource stays with the process that opened it, which may be all that keeps it
// alive. It is renewed here, so that no takeover or stall of a coordinator lets it expire.

const (
	// closeTime bounds the closing of what is still open when a seat ends.
	closeTime = 10 * time.Second
	// leastRenewal spaces the renewals of a provider that asks for them in the past.
	leastRenewal = 100 * time.Millisecond
)

// lease is an open ephemeral resource.
type lease struct {
	address addrs.Instance
	// stop ends the renewals, and stopped is closed when they have ended. Only then may the rest be read.
	stop    context.CancelFunc
	stopped chan struct{}
	private []byte
	// problems holds what the renewals reported.
	problems diag.List
}

// leases holds a process's. An address has several if it was opened again after a takeover,
// since a call in flight may still use the earlier one.
type leases struct {
	mu   sync.Mutex
	open []*lease
}

func (l *leases) add(opened *lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, opened)
}

// take removes the leases of an address, or for the zero address all, and gives them with the latest first.
func (l *leases) take(address addrs.Instance) (taken []*lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = slices.DeleteFunc(l.open, func(opened *lease) bool {
		named := address == addrs.Instance{} || opened.address == address
		if named {
			taken = append(taken, opened)
		}
		return named
	})
	slices.Reverse(taken)
	return taken
}

// HoldsOpen reports whether the provider has ephemeral resources open.
func (p *Provider) HoldsOpen() bool {
	p.leases.mu.Lock()
	defer p.leases.mu.Unlock()
	return len(p.leases.open) > 0
}

// CloseAll closes what a run that was cut short has left open. Nobody is there to hear of errors.
func (p *Provider) CloseAll() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	p.task(ctx, func(t *task) { t.close(p.leases.take(addrs.Instance{})) })
}

func (r *resource) open(read *step.Read) {
	r.validate(step.OfEphemeral, r.typeName, read.Config)
	r.haltIfFailed()
	answer := ask(r.task, r.newer().OpenEphemeral, &pb.OpenEphemeralResource_Request{
		TypeName: r.typeName, Config: &pb.DynamicValue{Msgpack: read.Config.Data}, ClientCapabilities: capabilities,
	})
	ctx, stop := context.WithCancel(context.Background())
	opened := &lease{address: r.target.Address, stop: stop, stopped: make(chan struct{}), private: answer.Private}
	go r.renew(ctx, opened, answer.RenewAt)
	r.leases.add(opened)

	result := r.receive(answer.Result, nil, nil, read.Config.Sensitive)
	if result.IsNull() {
		r.blame("Provider produced null object", "produced a null value for %s", r.target.Address)
		return
	}
	r.requireKnown(result, "opening")
	r.answer.Value = r.export(result)
	// Its warnings must not quote any of it.
	r.subject.value = schema.Value{Data: r.answer.Value.Data, Sensitive: []schema.Path{{}}}
}

// renew renews a lease whenever the provider has asked for that, until it fails or is stopped.
func (p *Provider) renew(ctx context.Context, opened *lease, at *timestamppb.Timestamp) {
	defer close(opened.stopped)
	for at != nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(time.Until(at.AsTime()), leastRenewal)):
		}
		at = nil
		// A renewal that is under way is waited for, since it gives the private data to close with.
		limited, cancel := context.WithTimeout(context.Background(), closeTime)
		result := p.task(limited, func(t *task) {
			answer := ask(t, t.newer().RenewEphemeral, &pb.RenewEphemeralResource_Request{TypeName: opened.address.Resource.Type, Private: opened.private})
			opened.private = answer.Private
			at = answer.RenewAt
		})
		cancel()
		opened.problems = append(opened.problems, result.Diags...)
	}
}

// close goes on after errors, so that nothing is left open for another's fault.
func (t *task) close(all []*lease) {
	for _, opened := range all {
		opened.stop()
		<-opened.stopped
		for _, d := range opened.problems {
			t.add(nil, d)
		}
		answer, err := t.newer().CloseEphemeral(t.ctx, &pb.CloseEphemeralResource_Request{TypeName: opened.address.Resource.Type, Private: opened.private})
		if err != nil {
			t.errorf(nil, "Plugin did not respond", "Provider %s: %s", t.Source, err)
		}
		t.report(answer.GetDiagnostics())
	}
}
