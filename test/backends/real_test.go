//go:build realtools && unix

package backends

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/test/backends/servers"
)

func TestContractOnRealServers(t *testing.T) {
	t.Parallel()
	t.Run("moto", func(t *testing.T) {
		t.Parallel()
		contract(t, subject{Server: withTable(servers.Moto(t))})
	})
	t.Run("Azurite", func(t *testing.T) {
		t.Parallel()
		contract(t, subject{Server: servers.Azurite(t)})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		contract(t, subject{Server: servers.Postgres(t)})
	})
}

// execute runs a statement as the server's owner.
func execute(t *testing.T, s *servers.Server, statement string) {
	t.Helper()
	db, err := sql.Open("postgres", s.Settings["conn_str"].(string))
	check(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), statement)
	check(t, err)
}

func TestPostgresSessions(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	cut := func() {
		execute(t, s, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name LIKE 'flotilla lock%'")
	}
	holder := s.State(t, backend.DefaultWorkspace)
	other := s.State(t, backend.DefaultWorkspace)
	id := lock(t, holder)
	version := write(t, holder, 1, "")

	t.Log("a new workspace's holder keeps nobody out of the others")
	blue := s.State(t, "blue")
	check(t, blue.Unlock(t.Context(), lock(t, blue)))

	t.Log("a session that was cut is opened again")
	cut()
	repeat(t, func() error { return holder.Beside().Create(t.Context(), "1", nil) })
	wantHolder(t, other, id)
	cut()
	wantHolder(t, holder, id)

	t.Log("unless someone else has the lock")
	cut()
	next := lock(t, other)
	for range 2 {
		if err := holder.Beside().Create(t.Context(), "2", nil); err == nil {
			t.Fatal("a holder without its session wrote the journal")
		}
	}
	_, err := holder.Write(t.Context(), document(2), version)
	wantError(t, err, backend.ErrChanged)

	t.Log("or the state has been written since")
	cut()
	write(t, s.State(t, backend.DefaultWorkspace), 3, version)
	wantHolder(t, other, "")
	check(t, other.Unlock(t.Context(), next))
}

func TestPostgresRoleThatMakesNothing(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	write(t, s.State(t, backend.DefaultWorkspace), 1, "")
	execute(t, s, `DROP TABLE terraform_remote_state.states_flotilla; CREATE ROLE ci LOGIN;
		GRANT USAGE ON SCHEMA terraform_remote_state TO ci; GRANT ALL ON terraform_remote_state.states, public.global_states_id_seq TO ci`)
	limited := subject{Server: s.With("conn_str", strings.Replace(s.Settings["conn_str"].(string), "postgres@", "ci@", 1))}
	limited.documents(t)
	wantError(t, limited.open(t).Beside().Create(t.Context(), "entry", nil), backend.ErrDenied)
}
