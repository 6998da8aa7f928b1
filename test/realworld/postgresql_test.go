//go:build realtools && unix

package realworld

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// postgres is a server that trusts every connection from loopback.
type postgres struct {
	t   *testing.T
	bin string
	env []string
}

func startPostgres(t *testing.T) *postgres {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(installed) == 0 {
		t.Fatal("PostgreSQL is not installed; run make tools")
	}
	host, port, _ := net.SplitHostPort(harness.FreeAddr(t))
	db := &postgres{t, filepath.Dir(installed[0]), []string{"PGHOST=" + host, "PGPORT=" + port, "PGUSER=postgres"}}

	// The folders of t.TempDir are closed to other users.
	dir, err := os.MkdirTemp("/tmp", "postgres")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	account := serverAccount(t, dir)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(db.bin, name), append(args, "-D", dir)...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, db.env, &syscall.SysProcAttr{Credential: account}
		return cmd
	}
	if out, err := command("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "--username=postgres").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	var log proc.Tail
	cmd := command("postgres", "-F", "-h", host, "-k", "")
	cmd.Stderr = &log
	server, err := proc.Start(cmd)
	check(t, err)
	t.Cleanup(func() { server.Stop(10 * time.Second) })
	harness.Eventually(t, "PostgreSQL to start", func() bool {
		if server.Exited() {
			t.Fatal(log.String())
		}
		return strings.Contains(log.String(), "ready to accept connections")
	})
	return db
}

// serverAccount gives dir to an account that the server will run as, which root is not.
func serverAccount(t *testing.T, dir string) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	check(t, err)
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	check(t, os.Chown(dir, uid, gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (db *postgres) want(database, query, want string) {
	db.t.Helper()
	psql := harness.Start(db.t, db.t.TempDir(), db.env, filepath.Join(db.bin, "psql"), "-XqAt", "-d", database, "-c", query)
	if got := strings.TrimSpace(psql.Wait().OK().Stdout); got != want {
		db.t.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	p := newProject(t, db.env, "postgresql.tf")
	applied := p.Flotilla("apply", "-auto-approve").OK().Says("6 added")
	applied.Omits(p.Flotilla("output", "-raw", "password").OK().Stdout)
	const settings = "select rolconnlimit, has_schema_privilege('reader', 'orders', 'usage') from pg_roles where rolname = 'app'"
	db.want("shop", settings, "5|t")
	bothPlan(t, p)

	db.want("shop", "alter role app connection limit 1; drop schema orders", "")
	bothPlan(t, p, "postgresql_grant.reader create", "postgresql_role.app update", "postgresql_schema.orders create")
	p.Flotilla("apply", "-auto-approve").OK()
	db.want("shop", settings, "5|t")
	bothPlan(t, p)

	destroy(t, p)
	db.want("postgres", "select rolname from pg_roles where rolname in ('app', 'reader') union select datname from pg_database where datname = 'shop'", "")
}
