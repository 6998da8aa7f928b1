package state

// An etcd that was restored from a snapshot has forgotten what was made since, and even
// which stacks there are. So no stack may be changed until it has been checked.
//
// A restore shows in etcd's own counters. Every revision takes an entry of the Raft log,
// so the revision's lead over the log's index can only fall. A restore keeps the
// revision and starts a new log, and the lead jumps.

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	leadKey       = "/flotilla/lead"
	restorePrefix = "/flotilla/restore/"
	restoredKey   = restorePrefix + "noticed"
	admittingKey  = restorePrefix + "admitting"
	allSaved      = dataPrefix + "saved/"
)

func checkedKey(stack string) string { return restorePrefix + "checked/" + url.PathEscape(stack) }

// lead is a measure of the revision's lead, which is somewhere between least and most.
type lead struct{ least, most int64 }

// measureLead asks a member that has got as far as a revision.
func (s *Store) measureLead(ctx context.Context, revision int64) (measured lead, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		endpoints := s.etcd.Endpoints()
		answers := make(chan lead, len(endpoints))
		failures := make(chan error, len(endpoints))
		for _, endpoint := range endpoints {
			go func() {
				if answer, err := s.leadAt(ctx, endpoint, revision); err != nil {
					failures <- err
				} else {
					answers <- answer
				}
			}()
		}
		var failed error
		for range endpoints {
			select {
			case measured = <-answers:
				return nil
			case err := <-failures:
				failed = errors.Join(failed, err)
			}
		}
		return failed
	})
	return measured, err
}

// leadAt asks twice, since a member does not read its two counters at one moment.
func (s *Store) leadAt(ctx context.Context, endpoint string, revision int64) (lead, error) {
	first, err := s.etcd.Status(ctx, endpoint)
	if err != nil {
		return lead{}, err
	}
	if first.Header.Revision < revision {
		return lead{}, fmt.Errorf("%s lags behind", endpoint)
	}
	second, err := s.etcd.Status(ctx, endpoint)
	if err != nil {
		return lead{}, err
	}
	return lead{
		least: first.Header.Revision - int64(second.RaftIndex),
		most:  second.Header.Revision - int64(first.RaftAppliedIndex),
	}, nil
}

// NoticeRestore looks whether etcd has been restored since the last look, and if so marks
// it as MarkRestored does. It must come before a run is begun or taken over.
func (s *Store) NoticeRestore(ctx context.Context) (restored bool, err error) {
	resp, err := s.get(ctx, leadKey)
	if err != nil {
		return false, err
	}
	// An etcd that was never restored has no lead, and needs no key.
	var known, written int64
	for _, kv := range resp.Kvs {
		written = kv.ModRevision
		if known, err = strconv.ParseInt(string(kv.Value), 10, 64); err != nil {
			return false, fmt.Errorf("reading %s: %w", leadKey, err)
		}
	}
	now, err := s.measureLead(ctx, written)
	if err != nil || now.least <= known {
		return false, err
	}
	// If this fails, another coordinator has just done the same.
	untouched := clientv3.Compare(clientv3.ModRevision(leadKey), "=", written)
	marking := append(markRestored(), clientv3.OpPut(leadKey, strconv.FormatInt(now.most, 10)))
	marked, err := s.txn(ctx, []clientv3.Cmp{untouched}, marking, nil)
	return err == nil && marked.Succeeded, err
}

// MarkRestored makes every stack unchecked, and no open run can be resumed.
func (s *Store) MarkRestored(ctx context.Context) error {
	_, err := s.txn(ctx, nil, markRestored(), nil)
	return err
}

func markRestored() []clientv3.Op {
	return append(deleteAll(allSaved),
		clientv3.OpDelete(checkedKey(""), clientv3.WithPrefix()),
		clientv3.OpDelete(admittingKey),
		clientv3.OpPut(restoredKey, time.Now().UTC().Format(time.RFC3339Nano)))
}

// AdmitNewStacks takes an operator's word that the stacks which etcd lacks are really new.
func (s *Store) AdmitNewStacks(ctx context.Context) error {
	_, err := s.txn(ctx, nil, []clientv3.Op{clientv3.OpPut(admittingKey, "")}, nil)
	return err
}

// MarkChecked is the operation, for Log.Commit, that lets a stack be changed again.
func MarkChecked(stack string) clientv3.Op { return clientv3.OpPut(checkedKey(stack), "") }

// Restore is what is known of the latest restore, as it bears on one stack.
type Restore struct {
	// Noticed is zero if there has been none.
	Noticed   time.Time
	Unchecked bool
}

// LatestRestore tells whether a stack must be checked before it is changed.
func (s *Store) LatestRestore(ctx context.Context, stack string) (r Restore, err error) {
	resp, err := s.txn(ctx, nil, []clientv3.Op{
		clientv3.OpGet(restoredKey), clientv3.OpGet(checkedKey(stack)), clientv3.OpGet(admittingKey), clientv3.OpGet(headKey(stack)),
	}, nil)
	if err != nil || firstValue(resp, 0) == nil {
		return r, err
	}
	if r.Noticed, err = time.Parse(time.RFC3339Nano, string(firstValue(resp, 0))); err != nil {
		return r, fmt.Errorf("reading %s: %w", restoredKey, err)
	}
	checked := resp.Responses[1].GetResponseRange().Kvs
	admitting := resp.Responses[2].GetResponseRange().Kvs
	head := resp.Responses[3].GetResponseRange().Kvs
	admitted := len(admitting) > 0 && (len(head) == 0 || head[0].CreateRevision > admitting[0].CreateRevision)
	r.Unchecked = len(checked) == 0 && !admitted
	return r, nil
}

// MustBeChecked gives the error for a stack that has not been checked since a restore.
func (s *Store) MustBeChecked(ctx context.Context, stack string) error {
	r, err := s.LatestRestore(ctx, stack)
	if err != nil || !r.Unchecked {
		return err
	}
	return fmt.Errorf("the fleet was restored from a snapshot (noticed at %s), so stack %q may lack objects that were made since. "+
		"In its folder, with the configuration that was last applied, run \"flotilla state check\"", r.Noticed.Format("2006-01-02 15:04 MST"), stack)
}
