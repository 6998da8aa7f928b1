// Package credentials makes a fleet's certificates, passwords and state key, and
// says what each role may do on NATS and in etcd.
//
// The keys live in one folder that only its owner can enter. Each folder within
// it is for one holder, and its files are readable by all, so that it can be
// mounted into a container that runs as another user.
package credentials

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/store/seal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Dir is the folder of a fleet's keys.
type Dir string

// The holders that every fleet has. The last three are also names of users.
const (
	NATS        = "nats"
	Etcd        = "etcd"
	Root        = "root"
	Coordinator = "coordinator"
	Worker      = "worker"
)

// The files in a holder's folder.
const (
	CAFile       = "ca.pem"
	CertFile     = "cert.pem"
	KeyFile      = "key.pem"
	PasswordFile = "password"
	StateKeyFile = "state.key"
	// UsersFile is for NATS's configuration to include.
	UsersFile = "users.conf"
	// AccessFile is where a farm keeps its teams.
	AccessFile = "access.hcl"
	// EnvFile is where the operator puts the workers' environment.
	EnvFile = "env"
)

const (
	authorityHolder = "authority"
	clientsFolder   = "clients"
	workersFolder   = "workers"
)

var userName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// Client is the holder for a user of the CLI.
func Client(name string) string { return filepath.Join(clientsFolder, name) }

// WorkerLogin is the holder for a further NATS user of workers, which keeps a pool's calls from the other workers.
func WorkerLogin(name string) string { return filepath.Join(workersFolder, name) }

// Clients lists the users of the CLI.
func (d Dir) Clients() ([]string, error) { return d.holdersIn(clientsFolder) }

func (d Dir) holdersIn(folder string) (names []string, err error) {
	entries, err := os.ReadDir(d.Path(folder, ""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Path gives a holder's file.
func (d Dir) Path(holder, file string) string { return filepath.Join(string(d), holder, file) }

// Options add to a fleet's keys.
type Options struct {
	// Clients are the names of the CLI's users.
	Clients []string
	// Workers are the names of further NATS users of workers.
	Workers []string
	// Hosts are the servers' names and addresses, besides loopback, "nats" and "etcd".
	Hosts []string
}

// Generate makes whatever is missing, and never replaces a secret.
func (d Dir) Generate(o Options) error {
	for _, name := range slices.Concat(o.Clients, o.Workers) {
		if err := checkClient(name); err != nil {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(string(d), 0o700), os.Chmod(string(d), 0o700)); err != nil {
		return err
	}
	ca, err := d.authority()
	if err != nil {
		return err
	}
	errs := []error{
		ca.issue(d, NATS, slices.Concat(loopback, []string{NATS}, o.Hosts)),
		ca.issue(d, Etcd, slices.Concat(loopback, []string{Etcd}, o.Hosts)),
		ca.issue(d, Root, nil),
		ca.issue(d, Coordinator, nil),
		ca.issue(d, Worker, nil),
		d.ensure(Coordinator, StateKeyFile, seal.NewKey()+"\n"),
		d.ensure(Coordinator, PasswordFile, rand.Text()),
		d.ensure(Worker, PasswordFile, rand.Text()),
		d.ensure(Worker, EnvFile, "# The workers' environment, one NAME=value to a line.\n"),
	}
	for _, name := range o.Clients {
		errs = append(errs, d.ensure(Client(name), PasswordFile, rand.Text()), d.write(Client(name), CAFile, ca.pem))
	}
	for _, name := range o.Workers {
		errs = append(errs, d.ensure(WorkerLogin(name), PasswordFile, rand.Text()))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return d.writeUsers()
}

func checkClient(name string) error {
	if !userName.MatchString(name) || name == Coordinator || name == Worker {
		return fmt.Errorf("%q cannot name a user: use lower-case letters, digits, _ and -, and not a role's name", name)
	}
	return nil
}

func (d Dir) ensure(holder, file, content string) error {
	if _, err := os.Stat(d.Path(holder, file)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.write(holder, file, []byte(content))
}

func (d Dir) write(holder, file string, content []byte) error {
	// The umask must not shut a container's user out.
	if err := errors.Join(os.MkdirAll(d.Path(holder, ""), 0o755), os.Chmod(d.Path(holder, ""), 0o755)); err != nil {
		return err
	}
	return atomicfile.Write(d.Path(holder, file), content, 0o644)
}

// Settings returns the variables by which a role's process proves who it is.
// name is the user's, for a client.
func (d Dir) Settings(role wire.Role, name string) []string {
	holder := Client(name)
	if role != wire.Client {
		holder, name = string(role), string(role)
	}
	env := []string{
		"FLOTILLA_NATS_USER=" + name,
		"FLOTILLA_NATS_PASSWORD_FILE=" + d.Path(holder, PasswordFile),
		"FLOTILLA_NATS_CA=" + d.Path(holder, CAFile),
	}
	if role != wire.Client {
		env = append(env,
			"FLOTILLA_ETCD_CA="+d.Path(holder, CAFile),
			"FLOTILLA_ETCD_CERT="+d.Path(holder, CertFile),
			"FLOTILLA_ETCD_KEY="+d.Path(holder, KeyFile))
	}
	if role == wire.Coordinator {
		env = append(env, "FLOTILLA_STATE_KEY_FILE="+d.Path(holder, StateKeyFile))
	}
	return env
}
