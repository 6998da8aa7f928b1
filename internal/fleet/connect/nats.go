package connect

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// ErrDown is wrapped by the error for a server that may only be starting.
var ErrDown = errors.New("cannot reach")

// Anonymous is the user of a connection without a login.
const Anonymous = "anonymous"

// NATS holds the settings for NATS.
type NATS struct{ Server }

// AddFlags adds the settings' flags, and reads their variables.
func (n *NATS) AddFlags(fs *flag.FlagSet, getenv func(string) string) {
	n.addFlags(fs, getenv, "nats", "NATS", "url", "The `URL` of the fleet's NATS; several with commas between")
}

// Connect returns a connection that reconnects for ever, and the user's name.
func (n *NATS) Connect(name string, insecure bool, log *slog.Logger) (*nats.Conn, string, error) {
	a, err := n.access("nats", "tls", insecure)
	if err != nil {
		return nil, "", err
	}
	opts := []nats.Option{
		nats.Name(name), nats.Timeout(5 * time.Second),
		nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.PingInterval(3 * time.Second), nats.MaxPingsOutstanding(3), nats.IgnoreAuthErrorAbort(),
		// All that matters is sent again, and is better fresh than out of a buffer.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("connected to NATS again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("error from NATS", "error", err) }),
	}
	if a.password != "" {
		opts = append(opts, nats.UserInfo(a.user, a.password))
	}
	if a.tls != nil {
		opts = append(opts, nats.Secure(a.tls))
	}
	where := strings.Join(a.urls, ",")
	nc, err := nats.Connect(where, opts...)
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, "", fmt.Errorf("NATS at %s refused the user %q: %w", where, a.user, err)
	case err != nil:
		return nil, "", fmt.Errorf("%w the fleet's NATS at %s: %w", ErrDown, where, err)
	}
	return nc, cmp.Or(a.user, Anonymous), nil
}

// Variables gives the settings as NAME=value, for a process that is to connect as this one does.
func (n *NATS) Variables() (env []string) {
	settings := map[string]string{
		"url": n.Addresses, "user": n.User, "password": n.password, "password-file": n.PasswordFile, "ca": n.CA, "cert": n.Cert, "key": n.Key,
	}
	for name, value := range settings {
		env = append(env, Variable("nats-"+name)+"="+value)
	}
	return env
}
