package pg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/lib/pq"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

// state is one row. A document's version is its MD5.
type state struct {
	*database
	workspace string

	// turn is held for every use of the fields below, and of the session.
	turn sync.Mutex
	// held is the lock that we took, even if it has been lost since.
	held *backend.LockInfo
	// session has the lock; it is nil once that is lost.
	session *sql.Conn
	// seen is the version that the row had under our lock.
	seen string
}

// querier is the pool or a session.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func (s *state) Address() string { return s.address + "/" + s.workspace }

func (s *state) Beside() backend.Objects { return beside{s} }

func (s *state) Read(ctx context.Context) (backend.Document, error) { return s.read(ctx, s.pool) }

func (s *state) read(ctx context.Context, from querier) (backend.Document, error) {
	var data []byte
	err := from.QueryRowContext(ctx, "SELECT data FROM "+s.table+" WHERE name = $1", s.workspace).Scan(&data)
	if err != nil && !errors.Is(err, sql.ErrNoRows) && !s.notMadeYet(err) {
		return backend.Document{}, s.explain(err)
	}
	return backend.Document{Data: data, Version: stored.Sum(data)}, nil
}

func (s *state) Write(ctx context.Context, data []byte, previous string) (string, error) {
	if err := s.prepare(ctx); err != nil {
		return "", err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	to, err := s.writer(ctx)
	if err != nil {
		return "", err
	}
	there, err := s.read(ctx, to)
	version := stored.Sum(data)
	switch {
	case err != nil:
		return "", s.checkSession(err)
	case there.Version == version:
	case there.Version != previous:
		return "", backend.Changed(s.Address())
	default:
		if err := s.replace(ctx, to, there.Data, data); err != nil {
			return "", s.checkSession(err)
		}
	}
	s.seen = version
	if previous == "" && s.session != nil {
		err = s.checkSession(s.lockNewRow(ctx))
	}
	return version, err
}

// replace compares whole documents, since a server in FIPS mode has no MD5.
func (s *state) replace(ctx context.Context, to querier, before, after []byte) error {
	statement := "UPDATE " + s.table + " SET data = $2 WHERE name = $1 AND data = $3"
	if len(before) == 0 {
		statement = "INSERT INTO " + s.table + " AS kept (name, data) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET data = $2 WHERE coalesce(kept.data, '') = $3"
	}
	return s.affectOne(to.ExecContext(ctx, statement, s.workspace, string(after), string(before)))
}

func (s *state) affectOne(result sql.Result, err error) error {
	if err != nil {
		return s.explain(err)
	}
	if rows, err := result.RowsAffected(); err != nil || rows > 0 {
		return err
	}
	return backend.Changed(s.Address())
}

func (s *state) Close() error {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.endSession()
	return nil
}

// beside is a workspace's rows in the journal's table, but for the one that describes the lock.
type beside struct{ *state }

func (b beside) Create(ctx context.Context, name string, data []byte) error {
	if err := b.prepare(ctx); err != nil {
		return err
	}
	b.turn.Lock()
	defer b.turn.Unlock()
	to, err := b.journalWriter(ctx)
	if err != nil {
		return err
	}
	result, err := to.ExecContext(ctx, "INSERT INTO "+b.journal+" (workspace, name, data) VALUES ($1, $2, coalesce($3::bytea, '')) ON CONFLICT DO NOTHING", b.workspace, name, data)
	if is(err, noTable, noSchema) {
		return fmt.Errorf("there is no table %s: %w", b.journal, backend.ErrDenied)
	}
	return b.checkSession(b.affectOne(result, err))
}

func (b beside) Read(ctx context.Context, name string) (data []byte, err error) {
	err = b.pool.QueryRowContext(ctx, "SELECT data FROM "+b.journal+" WHERE workspace = $1 AND name = $2", b.workspace, name).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) || is(err, noTable, noSchema) {
		err = fs.ErrNotExist
	}
	return data, b.explain(err)
}

func (b beside) List(ctx context.Context) ([]backend.Object, error) {
	rows, err := b.pool.QueryContext(ctx, "SELECT name, extract(epoch FROM now() - written) FROM "+b.journal+
		` WHERE workspace = $1 AND name <> $2 ORDER BY name COLLATE "C"`, b.workspace, lockRow)
	if is(err, noTable, noSchema) {
		return nil, nil
	}
	if err != nil {
		return nil, b.explain(err)
	}
	defer rows.Close()
	var objects []backend.Object
	for rows.Next() {
		var name string
		var seconds float64
		if err := rows.Scan(&name, &seconds); err != nil {
			return nil, b.explain(err)
		}
		objects = append(objects, backend.Object{Name: name, Age: max(0, time.Duration(seconds*float64(time.Second)))})
	}
	return objects, b.explain(rows.Err())
}

func (b beside) Delete(ctx context.Context, names ...string) error {
	_, err := b.pool.ExecContext(ctx, "DELETE FROM "+b.journal+" WHERE workspace = $1 AND name = ANY($2)", b.workspace, pq.Array(names))
	if is(err, noTable, noSchema) {
		return nil
	}
	return b.explain(err)
}
