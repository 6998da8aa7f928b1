package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

const (
	// DefaultAuditKeep is how long the audit trail is kept.
	DefaultAuditKeep = 400 * 24 * time.Hour
	// sameRead is how long one process's reads of one thing count as one.
	sameRead = time.Minute
	// maxAuditText bounds what a user can put in an entry.
	maxAuditText = 600
)

// audit adds an entry to the trail, before what it tells of takes effect.
func (t *term) audit(e journal.Audit) error {
	if t.Embedded {
		return nil
	}
	e.Time = time.Now().UTC()
	e.Detail = shorten(e.Detail)
	e.Run = shorten(e.Run)
	e.Stacks = slices.Clone(e.Stacks)
	for i, stack := range e.Stacks {
		e.Stacks[i] = shorten(stack)
	}
	err := t.Store.Audit(t.ctx, e)
	if state.Full(err) {
		// Users must still be able to cancel, and to read their state.
		t.Log.Error("the audit trail has no room", "user", e.User, "action", e.Action, "stacks", e.Stacks, "run", e.Run, "detail", e.Detail)
		return nil
	}
	return err
}

func shorten(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxAuditText)], "")
}

// noted passes an error on, and audits it if it is a refusal.
func (t *term) noted(user string, err error) error {
	if r, ok := errors.AsType[*refusal](err); ok {
		if failed := t.audit(journal.Audit{User: user, Action: journal.AuditRefused, Stacks: r.stacks, Run: r.run, Detail: r.why}); failed != nil {
			return failed
		}
	}
	return err
}

// auditRead is audit for what a command or a page asks for again and again.
func (t *term) auditRead(from wire.Peer, e journal.Audit) error {
	e.User = from.User
	key := fmt.Sprint(from, e)
	if _, noted := t.recent.Load(key); noted {
		return nil
	}
	if err := t.audit(e); err != nil {
		return err
	}
	t.recent.Store(key, true)
	time.AfterFunc(sameRead, func() { t.recent.Delete(key) })
	return nil
}

// auditRun adds an entry about a run.
func (t *term) auditRun(user string, action journal.AuditAction, run journal.Run, detail string) error {
	return t.audit(journal.Audit{User: user, Action: action, Stacks: stacksIn(run), Run: run.ID, Detail: detail})
}

// auditReader notes that a user reads the plan and output of another's run.
func (t *term) auditReader(from wire.Peer, run journal.Run) error {
	if from.User == run.Client.User {
		return nil
	}
	return t.auditRead(from, journal.Audit{Action: journal.AuditReadRun, Stacks: stacksIn(run), Run: run.ID})
}

// auditEnd notes how a run that could change its stacks has ended.
func (t *term) auditEnd(id string) {
	if t.Embedded {
		return
	}
	run, err := t.Store.Run(t.ctx, id)
	if err == nil && run.Changes {
		err = t.auditRun(run.Client.User, journal.AuditEnded, run, string(run.Status))
	}
	if err != nil {
		t.Log.Warn("a run's end is not in the audit trail", "run", id, "error", err)
	}
}

// readAudit gives a user the entries about the stacks that they may read, and their own.
func (t *term) readAudit(from wire.Peer, request messages.ReadAudit) (page messages.AuditPage, err error) {
	after := max(request.After, state.AuditPlace(time.UnixMicro(request.Since)))
	entries, last, err := t.Store.Trail(t.ctx, after)
	if err != nil || len(entries) == 0 {
		return page, err
	}
	r := t.rightsOf(from.User)
	if err := r.loadStandings(); err != nil {
		return page, err
	}
	page.After = last
	for _, e := range entries {
		if !r.unlimited() && (e.User != r.user || e.Action == journal.AuditRefused) {
			// Not even a refusal tells which stacks another's run has.
			e.Stacks = slices.DeleteFunc(e.Stacks, func(stack string) bool { return !r.has(access.Read, stack) })
		}
		if r.unlimited() || e.User == r.user || len(e.Stacks) > 0 {
			page.Entries = append(page.Entries, e)
		}
	}
	return page, nil
}

// rulesEdited reports an edit of the access file.
func (c *Coordinator) rulesEdited(refused error) {
	detail := "the edit is in force"
	if refused != nil {
		detail = fmt.Sprintf("the edit is refused, and the last good rules stay: %v", refused)
		c.cfg.Log.Error("the access file is bad; the last good rules stay in force", "error", refused)
	} else {
		c.cfg.Log.Info("the access file has been read again")
	}
	if t := c.current.Load(); t != nil {
		t.spawn(func() {
			if err := t.audit(journal.Audit{Action: journal.AuditRules, Detail: detail}); err != nil {
				t.Log.Warn("an edit of the access file is not in the audit trail", "error", err)
			}
		})
	}
}
