// Package state keeps stacks and runs in etcd.
//
// Everything under /flotilla/data/ is sealed with the state key. No etcd key
// holds more of the user's words than a stack's name.
//
//	/flotilla/format                          the layout's version
//	/flotilla/heads/<stack>                   its latest version; written with every change
//	/flotilla/locks/<stack>                   the run that may change it
//	/flotilla/active/<run>                    owner, epoch and number of its last write
//	/flotilla/lead                            how far the revision led Raft's index after the last restore
//	/flotilla/restore/                        when that was noticed, and the stacks checked since
//	/flotilla/chunks/<key> <id>/<n>           the parts of a value too large for one key
//	/flotilla/data/salt                       for names that must not give a secret away
//	/flotilla/data/stacks/<stack>/record/<h>  one record
//	/flotilla/data/stacks/<stack>/pending/<h> one pending create
//	/flotilla/data/stacks/<stack>/redo        a commit too large for one transaction, until it is spread
//	/flotilla/data/owners/<stack>             the user who made it
//	/flotilla/data/versions/<stack>/<n>       the run that made a version
//	/flotilla/data/notices/<stack>/<h>        something that the next run must tell the user
//	/flotilla/data/unsettled/<stack>/<call>   a call that may outlast its run
//	/flotilla/data/runs/<run>                 a run's description
//	/flotilla/data/endings/<run>              how it ended
//	/flotilla/data/saved/<run>/<name>         what a new owner needs, while the run lasts
//	/flotilla/data/saved/<run>/values/<n>     what the program recorded in one commit
//	/flotilla/data/journal/<run>/<n>          the entries of one commit
//	/flotilla/data/output/<run>/<n>           a part of what it told its followers
//	/flotilla/data/audit/<time>-<random>      one entry of the audit trail
package state

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flotilla-iac/flotilla/internal/platform/retry"
	"github.com/flotilla-iac/flotilla/internal/store/seal"
)

// Format is the version of the layout and of the values in it.
const Format = "1"

// BarriersPrefix is where the barriers of open runs are, on their owners' leases.
const BarriersPrefix = "/flotilla/barriers/"

const (
	formatKey      = "/flotilla/format"
	headsPrefix    = "/flotilla/heads/"
	locksPrefix    = "/flotilla/locks/"
	activePrefix   = "/flotilla/active/"
	chunksPrefix   = "/flotilla/chunks"
	dataPrefix     = "/flotilla/data/"
	saltKey        = dataPrefix + "salt"
	runsPrefix     = dataPrefix + "runs/"
	endingsPrefix  = dataPrefix + "endings/"
	recordFolder   = "record/"
	pendingFolder  = "pending/"
	unsettledKind  = "unsettled"
	allUnsettled   = dataPrefix + unsettledKind + "/"
	redoName       = "redo"
	requestTimeout = 10 * time.Second
)

func headKey(stack string) string { return headsPrefix + url.PathEscape(stack) }
func lockKey(stack string) string { return locksPrefix + url.PathEscape(stack) }

func folder(kind, name string) string { return dataPrefix + kind + "/" + url.PathEscape(name) + "/" }

func stackPrefix(stack string) string     { return folder("stacks", stack) }
func versionsPrefix(stack string) string  { return folder("versions", stack) }
func noticesPrefix(stack string) string   { return folder("notices", stack) }
func unsettledPrefix(stack string) string { return folder(unsettledKind, stack) }
func savedPrefix(run string) string       { return folder("saved", run) }
func valuesPrefix(run string) string      { return savedPrefix(run) + "values/" }
func journalPrefix(run string) string     { return folder("journal", run) }

// Store is a fleet's etcd. It is safe for concurrent use.
type Store struct {
	etcd *clientv3.Client
	ring *seal.Ring
	salt []byte
}

// Open checks the layout's version and the state key, and sets both down in an
// etcd that is new.
func Open(ctx context.Context, etcd *clientv3.Client, ring *seal.Ring) (*Store, error) {
	s := &Store{etcd: etcd, ring: ring}
	read := []clientv3.Op{clientv3.OpGet(formatKey), clientv3.OpGet(saltKey)}
	// Reading first lets a fleet that is over its quota still be opened.
	resp, err := s.txn(ctx, nil, read, nil)
	if err == nil && len(resp.Responses[0].GetResponseRange().Kvs) == 0 {
		first := []clientv3.Op{clientv3.OpPut(formatKey, Format), clientv3.OpPut(saltKey, string(ring.Seal(saltKey, []byte(rand.Text()))))}
		if _, err = s.txn(ctx, []clientv3.Cmp{absent(formatKey)}, first, nil); err == nil {
			resp, err = s.txn(ctx, nil, read, nil)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading etcd: %w", err)
	}
	if format := string(firstValue(resp, 0)); format != Format {
		return nil, fmt.Errorf("etcd holds data of format %q, and this release reads format %s; upgrade Flotilla", format, Format)
	}
	if s.salt, err = ring.Open(saltKey, firstValue(resp, 1)); err != nil {
		return nil, fmt.Errorf("opening the state: %w", err)
	}
	return s, nil
}

// Name returns a stand-in for a text that is the same across the fleet and gives
// nothing of the text away.
func (s *Store) Name(text string) string {
	mac := hmac.New(sha256.New, s.salt)
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}

// Full reports whether an error says that etcd is out of space.
func Full(err error) bool { return errors.Is(err, rpctypes.ErrNoSpace) }

func absent(key string) clientv3.Cmp { return clientv3.Compare(clientv3.CreateRevision(key), "=", 0) }

func firstValue(resp *clientv3.TxnResponse, op int) []byte {
	if kvs := resp.Responses[op].GetResponseRange().Kvs; len(kvs) > 0 {
		return kvs[0].Value
	}
	return nil
}

// txn makes a transaction that is safe to repeat.
func (s *Store) txn(ctx context.Context, when []clientv3.Cmp, then, otherwise []clientv3.Op) (resp *clientv3.TxnResponse, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		resp, err = s.etcd.Txn(ctx).If(when...).Then(then...).Else(otherwise...).Commit()
		return err
	})
	return resp, err
}

func (s *Store) get(ctx context.Context, key string, opts ...clientv3.OpOption) (resp *clientv3.GetResponse, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		resp, err = s.etcd.Get(ctx, key, opts...)
		return err
	})
	return resp, err
}

// persist repeats a request through elections and outages until ctx ends. A
// refusal that time will not mend is returned at once.
func persist(ctx context.Context, request func(context.Context) error) error {
	rule := retry.Rule{If: func(err error) bool { return !final(err) }, Pause: 100 * time.Millisecond}
	err := rule.Do(ctx, func() error {
		once, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return request(once)
	})
	if err != nil && !final(err) {
		return fmt.Errorf("etcd does not answer: %w", err)
	}
	return err
}

func final(err error) bool {
	for _, e := range []error{
		rpctypes.ErrNoSpace, rpctypes.ErrCompacted, rpctypes.ErrTooManyOps, rpctypes.ErrRequestTooLarge,
		rpctypes.ErrDuplicateKey, rpctypes.ErrPermissionDenied, rpctypes.ErrAuthFailed, rpctypes.ErrUserEmpty,
	} {
		if errors.Is(err, e) {
			return true
		}
	}
	return false
}
