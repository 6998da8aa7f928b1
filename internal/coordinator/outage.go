package coordinator

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// outageEvery is how long one look at etcd's machines is good for.
const outageEvery = time.Second

// outage tells an etcd that serves nobody from one that is beyond a split in the network.
// In the first case no coordinator can give a worker up, so none need stop its providers.
type outage struct {
	etcd *clientv3.Client
	// members is the cluster's size, which the endpoints may fall short of.
	members int

	mu     sync.Mutex
	looked time.Time
	total  bool
}

func newOutage(ctx context.Context, etcd *clientv3.Client) *outage {
	o := &outage{etcd: etcd, members: len(etcd.Endpoints())}
	if list, err := etcd.MemberList(ctx); err == nil {
		o.members = max(o.members, len(list.Members))
	}
	return o
}

// isTotal reports whether etcd does not answer although the machines of most of its members do.
func (o *outage) isTotal(ctx context.Context) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.looked) < outageEvery {
		return o.total
	}
	var answers atomic.Int64
	var dials sync.WaitGroup
	for _, endpoint := range o.etcd.Endpoints() {
		dials.Go(func() {
			if machineAnswers(endpoint) {
				answers.Add(1)
			}
		})
	}
	ctx, cancel := context.WithTimeout(ctx, outageEvery/2)
	defer cancel()
	_, silent := o.etcd.Get(ctx, coordinatorsPrefix)
	dials.Wait()
	o.looked = time.Now()
	o.total = silent != nil && 2*int(answers.Load()) > o.members
	return o.total
}

// machineAnswers needs only the kernel: it takes a connection for a process that
// stands still, and refuses it for one that has ended.
func machineAnswers(endpoint string) bool {
	address, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	conn, err := net.DialTimeout("tcp", address.Host, outageEvery/2)
	if err == nil {
		_ = conn.Close() // nothing was written
	}
	return err == nil || errors.Is(err, syscall.ECONNREFUSED)
}

func (t *term) etcdDown(wire.Peer, messages.EtcdDown) (bool, error) {
	return !t.Embedded && !t.Session.Valid() && t.outage.isTotal(t.ctx), nil
}
