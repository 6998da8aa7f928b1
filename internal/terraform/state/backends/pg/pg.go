// Package pg keeps states in a table of PostgreSQL, a row for each workspace, and locks
// one with an advisory lock of a session.
package pg

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/fnv"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/lib/pq"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// The conditions of PostgreSQL that we tell apart.
const (
	noPrivilege     = "42501"
	noTable         = "42P01"
	noSchema        = "3F000"
	tableExists     = "42P07"
	objectExists    = "42710"
	uniqueViolation = "23505"
)

type database struct {
	pool *sql.DB
	// address is the table's, without a password.
	address string
	// These four are quoted, and the tables have their schema.
	schema, table, journal, index string

	makesSchema, makesTable, makesIndex bool
	// creationKey is the advisory lock that stands for every workspace that has no row.
	creationKey int64

	mu       sync.Mutex
	prepared bool
}

// Open checks the settings and connects. Tables are made only when something is written.
func Open(ctx context.Context, v settings.Values) (backend.Backend, error) {
	text := func(name, usual string) string { return cmp.Or(v.String(name, "PG_"+strings.ToUpper(name)), usual) }
	makes := func(skip string) bool { return !v.Bool(skip, false, "PG_"+strings.ToUpper(skip)) }
	schema := text("schema_name", "terraform_remote_state")
	table := text("table_name", "states")
	d := &database{
		schema:      pq.QuoteIdentifier(schema),
		index:       pq.QuoteIdentifier(text("index_name", "states_by_name")),
		makesSchema: makes("skip_schema_creation"),
		makesTable:  makes("skip_table_creation"),
		makesIndex:  makes("skip_index_creation"),
		creationKey: creationKey(schema, table),
	}
	d.table = d.schema + "." + pq.QuoteIdentifier(table)
	d.journal = d.schema + "." + pq.QuoteIdentifier(journalName(table))
	config, err := pq.NewConfig(text("conn_str", ""))
	if err != nil {
		// The driver's words may quote the password.
		v.Invalid("conn_str", "or PG_CONN_STR must be a postgres:// URL or a list of name=value, with options that lib/pq knows")
	}
	if err := v.Err(); err != nil {
		return nil, err
	}
	connector, err := pq.NewConnectorConfig(config)
	if err != nil {
		return nil, v.Failed(err)
	}
	d.pool = sql.OpenDB(connector)
	var name string
	if err := d.pool.QueryRowContext(ctx, "SELECT current_database()").Scan(&name); err != nil {
		d.pool.Close()
		return nil, v.Failed(fmt.Errorf(`connecting as "conn_str" and the PG variables say: %w`, err))
	}
	d.address = fmt.Sprintf("postgres://%s:%d/%s/%s.%s", url.PathEscape(config.Host), config.Port, name, schema, table)
	return d, nil
}

func creationKey(schema, table string) int64 {
	hash := fnv.New32()
	fmt.Fprintf(hash, "%s\x00%s", schema, table)
	return -int64(hash.Sum32())
}

// journalName stays within the 63 bytes after which PostgreSQL would cut it back to the table's own.
func journalName(table string) string {
	if name := table + "_flotilla"; len(name) <= 63 {
		return name
	}
	return "flotilla_" + stored.Sum([]byte(table))
}

// prepare makes whatever is missing and may be made. The journal's table is left out
// where the role may not make it.
func (d *database) prepare(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.prepared {
		return nil
	}
	var err error
	ensure := func(allowed bool, kind, name, statement string) {
		if allowed && err == nil {
			err = d.ensure(ctx, kind, name, statement)
		}
	}
	ensure(d.makesSchema, "namespace", d.schema, "CREATE SCHEMA IF NOT EXISTS "+d.schema)
	ensure(d.makesTable, "class", d.table, `CREATE SEQUENCE IF NOT EXISTS public.global_states_id_seq AS bigint;
		CREATE TABLE IF NOT EXISTS `+d.table+` (id bigint PRIMARY KEY DEFAULT nextval('public.global_states_id_seq'), name text UNIQUE, data text)`)
	ensure(d.makesIndex, "class", d.schema+"."+d.index, "CREATE UNIQUE INDEX IF NOT EXISTS "+d.index+" ON "+d.table+" (name)")
	if err != nil {
		return d.explain(err)
	}
	ensure(d.makesTable, "class", d.journal, "CREATE TABLE IF NOT EXISTS "+d.journal+
		" (workspace text, name text, data bytea NOT NULL, written timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (workspace, name))")
	if err != nil && !is(err, noPrivilege) {
		return d.explain(err)
	}
	d.prepared = true
	return nil
}

// ensure looks first, since even "IF NOT EXISTS" needs the right to create.
func (d *database) ensure(ctx context.Context, kind, name, statement string) error {
	raced := func(err error) bool { return is(err, uniqueViolation, tableExists, objectExists) }
	return retry.Rule{If: raced, Tries: 4}.Do(ctx, func() error {
		var exists bool
		err := d.pool.QueryRowContext(ctx, "SELECT to_reg"+kind+"($1) IS NOT NULL", name).Scan(&exists)
		if err == nil && !exists {
			_, err = d.pool.ExecContext(ctx, statement)
		}
		return err
	})
}

func is(err error, conditions ...string) bool {
	answer, ok := errors.AsType[*pq.Error](err)
	return ok && slices.Contains(conditions, string(answer.Code))
}

// notMadeYet reports whether an error comes from a table that the first write will make.
func (d *database) notMadeYet(err error) bool { return d.makesTable && is(err, noTable, noSchema) }

func (d *database) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case is(err, noPrivilege):
		return fmt.Errorf("%s: %w: %w", d.address, backend.ErrDenied, err)
	}
	return fmt.Errorf("%s: %w", d.address, err)
}

func (d *database) Workspaces(ctx context.Context) ([]string, error) {
	var names []string
	err := d.pool.QueryRowContext(ctx, "SELECT array(SELECT name FROM "+d.table+" WHERE name IS NOT NULL)").Scan(pq.Array(&names))
	if err != nil && !d.notMadeYet(err) {
		return nil, d.explain(err)
	}
	return stored.Workspaces(names), nil
}

func (d *database) Open(_ context.Context, workspace string) (backend.State, error) {
	return &state{database: d, workspace: workspace}, nil
}

func (d *database) DeleteWorkspace(ctx context.Context, workspace string) error {
	if workspace == backend.DefaultWorkspace {
		return stored.ErrDefaultStays
	}
	if _, err := d.pool.ExecContext(ctx, "DELETE FROM "+d.table+" WHERE name = $1", workspace); err != nil && !d.notMadeYet(err) {
		return d.explain(err)
	}
	return stored.Clear(ctx, beside{&state{database: d, workspace: workspace}})
}

func (d *database) Close() error { return d.pool.Close() }
