package pg

// A workspace is locked by whoever has the advisory lock on its row's id, or the table's
// creation lock: OpenTofu keeps that one for a whole run that starts without a row.
//
// PostgreSQL stores nothing about such a lock. Our session has the lock's id in its
// application_name, and the description is a row in the journal's table. Any other
// holder is named by its process.
//
// State and journal are written through the session, so whoever has lost it writes
// nothing over the next holder. To force a lock or take it over is to delete its row and
// end its session. A session that ended otherwise, as in a restart of the server, is
// opened again if nobody has the lock and the state is as it was left.

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/stored"
)

const (
	// lockRow is the name of the row that describes the lock.
	lockRow = ""
	// sessionPrefix comes before the lock's id in application_name.
	sessionPrefix = "flotilla lock "
)

var (
	errBusy = errors.New("the lock is taken")
	// errCreating is often gone at once: every lock passes through the creation lock.
	errCreating = fmt.Errorf("%w for making a workspace", errBusy)
)

// session is the one that has a lock.
type session struct {
	backend.LockInfo
	process int
}

// find gives nil if the lock is free.
func (s *state) find(ctx context.Context) (*session, error) {
	var found session
	var application string
	var began sql.NullTime
	err := s.pool.QueryRowContext(ctx, `
		SELECT pid, coalesce(application_name, ''), concat_ws('@', usename, host(client_addr)), backend_start
		FROM (SELECT pid, classid::bigint << 32 | objid::bigint AS key FROM pg_locks
			WHERE locktype = 'advisory' AND granted AND objsubid = 1
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) AS held
		LEFT JOIN pg_stat_activity USING (pid)
		WHERE key = $2 OR key = (SELECT id FROM `+s.table+` WHERE name = $1)
		ORDER BY key DESC LIMIT 1`, s.workspace, s.creationKey).Scan(&found.process, &application, &found.Who, &began)
	if errors.Is(err, sql.ErrNoRows) || s.notMadeYet(err) {
		return nil, nil
	}
	if err != nil {
		return nil, s.explain(err)
	}
	found.Created = began.Time
	found.Path = s.Address()
	id, ours := strings.CutPrefix(application, sessionPrefix)
	if !ours {
		found.ID = fmt.Sprintf("session-%d", found.process)
		return &found, nil
	}
	found.ID = id
	described, err := s.description(ctx)
	if described.ID == id {
		found.LockInfo = described
	}
	return &found, err
}

// description has an unknown ID if there is no row, or no room for one.
func (s *state) description(ctx context.Context) (backend.LockInfo, error) {
	data, err := beside{s}.Read(ctx, lockRow)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, backend.ErrDenied) {
		err = nil
	}
	return stored.DecodeLock(data), err
}

// withoutRoom drops the error of a statement on a journal's table that we cannot have.
func (s *state) withoutRoom(_ sql.Result, err error) error {
	if is(err, noTable, noSchema, noPrivilege) {
		return nil
	}
	return s.explain(err)
}

func (s *state) Holder(ctx context.Context) (*backend.LockInfo, error) {
	found, err := s.find(ctx)
	if found != nil || err != nil {
		return found.info(), err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.held == nil {
		return nil, nil
	}
	// We have just learnt that our session is gone, unless it was opened meanwhile.
	if s.session != nil && s.checkSession(s.session.PingContext(ctx)) == nil {
		return new(*s.held), nil
	}
	if err := s.resume(ctx); err != nil || s.session == nil {
		return nil, err
	}
	return new(*s.held), nil
}

func (s *session) info() *backend.LockInfo {
	if s == nil {
		return nil
	}
	return &s.LockInfo
}

func (s *state) Lock(ctx context.Context, info backend.LockInfo) (string, error) {
	return s.TakeOver(ctx, "", info)
}

func (s *state) TakeOver(ctx context.Context, from string, info backend.LockInfo) (string, error) {
	if err := s.prepare(ctx); err != nil {
		return "", err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.session != nil && s.checkSession(s.session.PingContext(ctx)) == nil {
		if s.held.ID == info.ID {
			return info.ID, nil
		}
		return "", &backend.Locked{LockInfo: *s.held}
	}
	// A session with our own id is one whose connection we have lost.
	if err := s.evict(ctx, from, info.ID); err != nil {
		return "", err
	}
	info.Path = s.Address()
	err := s.openSession(ctx, info)
	if errors.Is(err, errBusy) {
		return "", s.refusal(ctx)
	}
	if err != nil {
		return "", err
	}
	s.held = &info
	return info.ID, nil
}

func (s *state) refusal(ctx context.Context) error {
	holder, err := s.find(ctx)
	switch {
	case err != nil:
		return err
	case holder == nil:
		return stored.ErrLockMoved
	}
	return &backend.Locked{LockInfo: holder.LockInfo}
}

// evict ends the session that has the lock, if it has one of the ids, and waits until it is gone.
func (s *state) evict(ctx context.Context, ids ...string) error {
	rule := retry.Rule{If: retry.On(errBusy), Pause: 10 * time.Millisecond, Until: time.Now().Add(10 * time.Second)}
	return rule.Do(ctx, func() error {
		holder, err := s.find(ctx)
		if err != nil || holder == nil || !slices.Contains(ids, holder.ID) {
			return err
		}
		if err := s.forget(ctx, holder.LockInfo); err != nil {
			return err
		}
		if _, err := s.pool.ExecContext(ctx, "SELECT pg_terminate_backend($1)", holder.process); err != nil {
			return s.explain(fmt.Errorf("ending the session that has the lock: %w", err))
		}
		return errBusy
	})
}

// forget deletes the row that describes a lock, so that its holder does not take it up again.
func (s *state) forget(ctx context.Context, info backend.LockInfo) error {
	return s.withoutRoom(s.pool.ExecContext(ctx, "DELETE FROM "+s.journal+" WHERE workspace = $1 AND name = $2 AND data = $3",
		s.workspace, lockRow, stored.EncodeLock(info)))
}

// openSession takes the lock, or gives errBusy.
func (s *state) openSession(ctx context.Context, info backend.LockInfo) (err error) {
	if s.session, err = s.pool.Conn(ctx); err != nil {
		return s.explain(err)
	}
	defer func() {
		if err != nil {
			s.endSession()
		}
	}()
	// With keepalives the server notices within a minute or two that a runner's machine is gone.
	_, err = s.session.ExecContext(ctx, `SELECT set_config('application_name', $1, false), set_config('tcp_keepalives_idle', '60', false),
		set_config('tcp_keepalives_interval', '10', false), set_config('tcp_keepalives_count', '6', false)`, sessionPrefix+info.ID)
	if err != nil {
		return s.explain(err)
	}
	rule := retry.Rule{If: retry.On(errCreating), Pause: 50 * time.Millisecond, Tries: 5}
	if err := rule.Do(ctx, func() error { return s.tryLock(ctx, s.creationKey, errCreating) }); err != nil {
		return err
	}
	if err := s.lockNewRow(ctx); err != nil {
		return err
	}
	document, err := s.read(ctx, s.session)
	if err != nil {
		return err
	}
	s.seen = document.Version
	return s.withoutRoom(s.session.ExecContext(ctx, "INSERT INTO "+s.journal+" (workspace, name, data) VALUES ($1, $2, $3) "+
		"ON CONFLICT (workspace, name) DO UPDATE SET data = $3, written = now()", s.workspace, lockRow, stored.EncodeLock(info)))
}

func (s *state) tryLock(ctx context.Context, key int64, busy error) error {
	var taken bool
	if err := s.session.QueryRowContext(ctx, "SELECT pg_try_advisory_lock($1)", key).Scan(&taken); err != nil || taken {
		return s.explain(err)
	}
	return busy
}

// lockNewRow trades the creation lock for the row's, once there is a row, so that other workspaces can be used.
func (s *state) lockNewRow(ctx context.Context) error {
	var id int64
	err := s.session.QueryRowContext(ctx, "SELECT id FROM "+s.table+" WHERE name = $1", s.workspace).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return s.explain(err)
	}
	if err := s.tryLock(ctx, id, errBusy); err != nil {
		return err
	}
	_, err = s.session.ExecContext(ctx, "SELECT pg_advisory_unlock($1)", s.creationKey)
	return s.explain(err)
}

// endSession closes the connection, which the pool would keep, locks and all.
func (s *state) endSession() {
	if s.session == nil {
		return
	}
	// The server may take a moment to notice the closing, and the next command may be quicker.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = s.session.ExecContext(ctx, "SELECT pg_advisory_unlock_all()")
	_ = s.session.Raw(func(any) error { return driver.ErrBadConn })
	s.session = nil
}

// checkSession passes an error on, and gives the session up if it may not have outlived it.
func (s *state) checkSession(err error) error {
	if err != nil && !errors.Is(err, backend.ErrChanged) && !errors.Is(err, backend.ErrDenied) {
		s.endSession()
	}
	return err
}

// resume opens a lost session again if it may. Otherwise it leaves none, and that is no error.
func (s *state) resume(ctx context.Context) error {
	described, err := s.description(ctx)
	if err != nil || described.ID != s.held.ID {
		return err
	}
	if err := s.evict(ctx, s.held.ID); err != nil {
		return err
	}
	left := s.seen
	err = s.openSession(ctx, *s.held)
	if errors.Is(err, errBusy) {
		return nil
	}
	if err == nil && s.seen != left {
		defer s.endSession()
		return s.forget(ctx, *s.held)
	}
	return err
}

// writer gives the way to write the state, which is the session if we took the lock.
func (s *state) writer(ctx context.Context) (querier, error) {
	if s.held == nil {
		return s.pool, nil
	}
	if s.session == nil {
		if err := s.resume(ctx); err != nil {
			return nil, err
		}
	}
	if s.session == nil {
		return nil, backend.Changed(s.Address() + ": the session that had the lock has ended")
	}
	return s.session, nil
}

// journalWriter is writer, except that a holder whose lock was forced may keep its results while nobody has the lock.
func (s *state) journalWriter(ctx context.Context) (querier, error) {
	to, lost := s.writer(ctx)
	if !errors.Is(lost, backend.ErrChanged) {
		return to, lost
	}
	holder, err := s.find(ctx)
	if err != nil || holder == nil {
		return s.pool, err
	}
	return nil, lost
}

func (s *state) Unlock(ctx context.Context, id string) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.held != nil && s.held.ID == id {
		info := *s.held
		alive := s.session != nil && s.session.PingContext(ctx) == nil
		s.held = nil
		_ = s.forget(ctx, info) // a description without a session means nothing
		s.endSession()
		if alive {
			return nil
		}
	}
	holder, err := s.find(ctx)
	if err != nil || holder == nil {
		return err
	}
	if holder.ID != id {
		return &backend.Locked{LockInfo: holder.LockInfo}
	}
	return s.evict(ctx, id)
}
