package state

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
)

const (
	auditPrefix = dataPrefix + "audit/"
	auditPage   = 1000
)

// AuditPlace is where the audit trail's entries from a time on begin.
func AuditPlace(t time.Time) string { return fmt.Sprintf("%020d", max(t.UnixMicro(), 0)) }

// Audit adds an entry to the trail.
func (s *Store) Audit(ctx context.Context, e journal.Audit) error {
	op, err := s.putValue(ctx, auditPrefix+AuditPlace(e.Time)+"-"+rand.Text()[:8], e)
	if err == nil {
		_, err = s.txn(ctx, nil, []clientv3.Op{op}, nil)
	}
	return err
}

// Trail gives some of the entries after a place, oldest first, and the place of the last.
func (s *Store) Trail(ctx context.Context, after string) (entries []journal.Audit, last string, err error) {
	return page[journal.Audit](ctx, s, auditPrefix, after, auditPage)
}

// ExpireAudit deletes the entries from before a time.
func (s *Store) ExpireAudit(ctx context.Context, before time.Time) error {
	_, err := s.txn(ctx, nil, []clientv3.Op{clientv3.OpDelete(auditPrefix, clientv3.WithRange(auditPrefix+AuditPlace(before)))}, nil)
	return err
}
