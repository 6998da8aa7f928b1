package credentials

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/crypto/bcrypt"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// writeUsers lists for NATS the daemons and every user that has a folder.
func (d Dir) writeUsers() error {
	clients, err := d.Clients()
	if err != nil {
		return err
	}
	workers, err := d.holdersIn(workersFolder)
	if err != nil {
		return err
	}
	b := bytes.NewBufferString("# Written by farmkeys, which will write it again.\nauthorization {\n  users = [\n")
	errs := []error{d.writeUser(b, wire.Coordinator, Coordinator, Coordinator), d.writeUser(b, wire.Worker, Worker, Worker)}
	for _, name := range clients {
		errs = append(errs, checkClient(name), d.writeUser(b, wire.Client, name, Client(name)))
	}
	for _, name := range workers {
		if slices.Contains(clients, name) {
			return fmt.Errorf("%q names both a user of the CLI and a login of workers", name)
		}
		errs = append(errs, checkClient(name), d.writeUser(b, wire.Worker, name, WorkerLogin(name)))
	}
	b.WriteString("  ]\n}\n")
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return d.write(NATS, UsersFile, b.Bytes())
}

func (d Dir) writeUser(b *bytes.Buffer, role wire.Role, name, holder string) error {
	password, err := os.ReadFile(d.Path(holder, PasswordFile))
	if err != nil {
		return err
	}
	// The password is random, so a costly hash would only slow each connection.
	hash, err := bcrypt.GenerateFromPassword(bytes.TrimSpace(password), bcrypt.MinCost)
	if err != nil {
		return err
	}
	publish := fmt.Sprintf(`"flotilla.from.%s.%s.>"`, role, name)
	subscribe := fmt.Sprintf(`"flotilla.to.%s.%s.>"`, role, name)
	if role == wire.Coordinator {
		publish += `, "flotilla.to.>", "$JS.>", "$O.>"`
		subscribe += `, "flotilla.from.>", "_INBOX.>"`
	}
	fmt.Fprintf(b, "    {\n      user: %q\n      password: %q\n      permissions { publish: [%s], subscribe: [%s] }\n    }\n", name, hash, publish, subscribe)
	return nil
}

// etcdPrefixes are the keys that each role may read and write.
var etcdPrefixes = map[string][]string{Coordinator: {"/flotilla/"}, Worker: {messages.WorkersPrefix}}

// GrantRoles gives etcd the fleet's users and roles and turns authentication on.
// The client must hold Root's certificate. It may be repeated.
func GrantRoles(ctx context.Context, etcd clientv3.Auth) error {
	for _, name := range []string{Root, Coordinator, Worker} {
		if err := grantRole(ctx, etcd, name); err != nil {
			return fmt.Errorf("granting the role %s: %w", name, err)
		}
	}
	_, err := etcd.AuthEnable(ctx)
	return err
}

func grantRole(ctx context.Context, etcd clientv3.Auth, name string) error {
	_, err := etcd.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true})
	if err != nil && !errors.Is(err, rpctypes.ErrUserAlreadyExist) {
		return err
	}
	if _, err := etcd.RoleAdd(ctx, name); err != nil && !errors.Is(err, rpctypes.ErrRoleAlreadyExist) {
		return err
	}
	role, err := etcd.RoleGet(ctx, name)
	if err != nil {
		return err
	}
	for _, prefix := range etcdPrefixes[name] {
		// Any change of permissions fails the requests in flight, so none is made needlessly.
		if slices.ContainsFunc(role.Perm, func(p *authpb.Permission) bool { return string(p.Key) == prefix }) {
			continue
		}
		_, err := etcd.RoleGrantPermission(ctx, name, prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite))
		if err != nil {
			return err
		}
	}
	_, err = etcd.UserGrantRole(ctx, name, name)
	return err
}
