package provisioner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

const (
	defaultTimeout = 5 * time.Minute
	// greetingTime bounds one try at reaching a host and logging in.
	greetingTime = 30 * time.Second
	longestRetry = 10 * time.Second
)

// connection is a connection block: its arguments that are not null.
type connection map[string]string

func readConnection(encoded schema.Value) (connection, error) {
	value, err := encoded.DecodeUnmarked(schema.Connection.ImpliedType())
	if err != nil || !value.IsWhollyKnown() {
		return nil, errors.New("the connection's settings are not known")
	}
	c := connection{}
	each(value, func(name cty.Value, setting string) { c[name.AsString()] = setting })
	switch platform := cmp.Or(c["target_platform"], "unix"); {
	case cmp.Or(c["type"], "ssh") != "ssh":
		return nil, fmt.Errorf("the connection type %q is not supported, only \"ssh\"", c["type"])
	case c["host"] == "":
		return nil, errors.New("host for provisioner cannot be empty")
	case platform != "unix" && platform != "windows":
		return nil, errors.New(`target_platform must be "unix" or "windows"`)
	}
	return c, nil
}

func (c connection) windows() bool { return c["target_platform"] == "windows" }

// setting gives the host's, or with the prefix "bastion_" the bastion's, which is the host's unless it is given.
func (c connection) setting(prefix, name string) string { return cmp.Or(c[prefix+name], c[name]) }

func (c connection) address(prefix string) string {
	return net.JoinHostPort(strings.Trim(c[prefix+"host"], "[]"), cmp.Or(c.setting(prefix, "port"), "22"))
}

// dialer reaches the host of a connection.
type dialer struct {
	connection
	host *ssh.ClientConfig
	// bastion and agent are nil if there is none.
	bastion *ssh.ClientConfig
	agent   agent.ExtendedAgent
	timeout time.Duration
}

// newDialer reads the keys. The connection to the agent lasts as long as ctx.
func newDialer(ctx context.Context, c connection, agentSocket string) (d *dialer, err error) {
	d = &dialer{connection: c, timeout: defaultTimeout}
	if c["timeout"] != "" {
		if d.timeout, err = time.ParseDuration(c["timeout"]); err != nil {
			return nil, fmt.Errorf("the timeout is invalid: %w", err)
		}
	}
	if c["agent"] == "true" || c["agent"] == "" && agentSocket != "" {
		socket, err := net.Dial("unix", agentSocket)
		if err != nil && c["agent"] == "true" {
			return nil, fmt.Errorf("the SSH agent in SSH_AUTH_SOCK cannot be reached: %w", err)
		}
		if err == nil {
			context.AfterFunc(ctx, func() { socket.Close() })
			d.agent = agent.NewClient(socket)
		}
	}
	if d.host, err = d.login(""); err != nil {
		return nil, err
	}
	if c["bastion_host"] != "" {
		d.bastion, err = d.login("bastion_")
	}
	return d, err
}

// login says how to log in to the host, or with the prefix "bastion_" to the bastion.
func (d *dialer) login(prefix string) (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{User: cmp.Or(d.setting(prefix, "user"), "root")}
	if err := trust(config, d.setting(prefix, "host_key")); err != nil {
		return nil, fmt.Errorf("%shost_key is invalid: %w", prefix, err)
	}
	signers, err := d.signers(prefix)
	if err != nil {
		return nil, err
	}
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(signers...)}
	if password := d.setting(prefix, "password"); password != "" {
		answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}
		config.Auth = append(config.Auth, ssh.Password(password), ssh.KeyboardInteractive(answer))
	}
	return config, nil
}

// trust accepts a host by its key, or by that of the authority that signed it. As under
// OpenTofu, any host is accepted if no key is given: a new machine's cannot be known.
func trust(config *ssh.ClientConfig, written string) error {
	if written == "" {
		config.HostKeyCallback = ssh.InsecureIgnoreHostKey()
		return nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(written))
	if err != nil {
		return err
	}
	checker := &ssh.CertChecker{
		IsHostAuthority: func(authority ssh.PublicKey, _ string) bool { return bytes.Equal(authority.Marshal(), key.Marshal()) },
		HostKeyFallback: ssh.FixedHostKey(key),
	}
	config.HostKeyCallback = checker.CheckHostKey
	// A host has several keys. It is asked for a certificate, or else for the kind that we can check.
	config.HostKeyAlgorithms = slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(algorithm string) bool {
		sameKind := algorithm == key.Type() || key.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-")
		return !sameKind && !strings.Contains(algorithm, "-cert-")
	})
	return nil
}

// signers lists the keys to try: the block's own, and then the agent's, with agent_identity first.
func (d *dialer) signers(prefix string) (signers []ssh.Signer, err error) {
	if written := d.setting(prefix, "private_key"); written != "" {
		signer, err := signerOf(written, d.setting(prefix, "certificate"))
		if err != nil {
			return nil, fmt.Errorf("%sprivate_key cannot be used: %w", prefix, err)
		}
		signers = append(signers, signer)
	}
	if d.agent == nil {
		return signers, nil
	}
	held, err := d.agent.Signers()
	if err != nil {
		return nil, fmt.Errorf("asking the SSH agent for its keys: %w", err)
	}
	if i := slices.IndexFunc(held, d.isAgentIdentity); i > 0 {
		held[0], held[i] = held[i], held[0]
	}
	return append(signers, held...), nil
}

// isAgentIdentity reports whether agent_identity names a key, by its comment or its file.
func (d *dialer) isAgentIdentity(signer ssh.Signer) bool {
	name := d.connection["agent_identity"]
	if name == "" {
		return false
	}
	if key, ok := signer.PublicKey().(*agent.Key); ok && strings.HasSuffix(key.Comment, name) {
		return true
	}
	written, _ := os.ReadFile(strings.TrimSuffix(name, ".pub") + ".pub") // Without the file, the agent's order holds.
	key, _, _, _, err := ssh.ParseAuthorizedKey(written)
	return err == nil && bytes.Equal(key.Marshal(), signer.PublicKey().Marshal())
}

func signerOf(privateKey, certificate string) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(privateKey))
	if err != nil || certificate == "" {
		return signer, err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(certificate))
	if err != nil {
		return nil, fmt.Errorf("its certificate is invalid: %w", err)
	}
	signed, ok := key.(*ssh.Certificate)
	if !ok {
		return nil, errors.New("its certificate is a plain key")
	}
	return ssh.NewCertSigner(signed, signer)
}

// connect tries until the timeout, since a new machine takes a while to let anyone in.
// The client is closed when ctx ends.
func (d *dialer) connect(ctx context.Context, out *output) (*ssh.Client, error) {
	deadline := time.Now().Add(d.timeout)
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, longestRetry) {
		out.show("Connecting to remote host via SSH...")
		client, err := d.try(ctx, min(greetingTime, max(time.Second, time.Until(deadline))))
		if err == nil {
			out.show("Connected!")
			return client, nil
		}
		if !time.Now().Before(deadline) {
			return nil, fmt.Errorf("timeout - last error: %w", err)
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}

func (d *dialer) try(ctx context.Context, patience time.Duration) (client *ssh.Client, err error) {
	first := d.address("")
	if d.bastion != nil {
		first = d.address("bastion_")
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	socket, err := d.dial(limited, first)
	if err != nil {
		return nil, err
	}
	// All else runs over this socket, so closing it ends all.
	hangUp := func() { socket.Close() }
	stopWaiting := context.AfterFunc(limited, hangUp)
	if client, err = d.logIn(socket); err != nil {
		return nil, err
	}
	stopWaiting()
	context.AfterFunc(ctx, hangUp)
	return client, nil
}

func (d *dialer) logIn(socket net.Conn) (*ssh.Client, error) {
	if d.bastion != nil {
		bastion, err := handshake(socket, d.address("bastion_"), d.bastion)
		if err != nil {
			return nil, fmt.Errorf("the bastion: %w", err)
		}
		if socket, err = bastion.Dial("tcp", d.address("")); err != nil {
			return nil, fmt.Errorf("the bastion cannot reach the host: %w", err)
		}
	}
	return handshake(socket, d.address(""), d.host)
}

func handshake(socket net.Conn, address string, config *ssh.ClientConfig) (*ssh.Client, error) {
	conn, channels, requests, err := ssh.NewClientConn(socket, address, config)
	if err != nil {
		return nil, fmt.Errorf("%s@%s: %w", config.User, address, err)
	}
	return ssh.NewClient(conn, channels, requests), nil
}
