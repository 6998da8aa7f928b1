package connect

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

// Etcd holds the settings for etcd.
type Etcd struct{ Server }

// AddFlags adds the settings' flags, and reads their variables.
func (e *Etcd) AddFlags(fs *flag.FlagSet, getenv func(string) string) {
	e.addFlags(fs, getenv, "etcd", "etcd", "endpoints", "The `addresses` of the fleet's etcd, with commas between")
}

// Connect returns a client that has had an answer.
func (e *Etcd) Connect(ctx context.Context, insecure bool) (*clientv3.Client, error) {
	const wait = 5 * time.Second
	a, err := e.access("http", "https", insecure)
	if err != nil {
		return nil, err
	}
	// gRPC's own back-off grows to two minutes, far beyond a lease.
	reconnect := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: a.urls, Username: a.user, Password: a.password, TLS: a.tls, Logger: zap.NewNop(),
		DialTimeout: wait, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: wait})},
	})
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		if _, err = client.Get(ctx, messages.WorkersPrefix); err != nil {
			_ = client.Close()
		}
	}
	where := strings.Join(a.urls, ",")
	switch {
	case errors.Is(err, rpctypes.ErrAuthFailed), errors.Is(err, rpctypes.ErrPermissionDenied), errors.Is(err, rpctypes.ErrUserEmpty):
		return nil, fmt.Errorf("etcd at %s refused the user %q: %w", where, a.user, err)
	case err != nil:
		return nil, fmt.Errorf("%w the fleet's etcd at %s: %w", ErrDown, where, err)
	}
	return client, nil
}
