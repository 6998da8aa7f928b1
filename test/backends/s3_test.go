package backends

import (
	"crypto/md5"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/test/backends/servers"
)

const digestItem = "dynamodb:" + servers.Bucket + "/" + servers.Key + "-md5"

// digest says how the table's digest stands to the state: "right", "stale" or "missing".
func digest(s *servers.Server) string {
	objects := s.Objects()
	switch item := string(objects[digestItem]); {
	case !strings.Contains(item, `"Digest"`):
		return "missing"
	case strings.Contains(item, fmt.Sprintf(`"Digest":{"S":"%x"}`, md5.Sum(objects[servers.Key]))):
		return "right"
	}
	return "stale"
}

func TestDeathBetweenStateAndDigest(t *testing.T) {
	t.Parallel()
	for allowed, want := range []struct {
		serial         int
		left, repaired string
	}{{1, "right", "right"}, {1, "missing", "missing"}, {2, "missing", "right"}, {2, "right", "right"}} {
		s := quick(onlyTable(servers.S3(t)))
		dying := s.State(t, backend.DefaultWorkspace)
		id := lock(t, dying)
		version := write(t, dying, 1, "")
		died := cutOff(s, int32(allowed))
		_, _ = dying.Write(t.Context(), document(2), version)
		died()
		left := digest(s)

		next := s.State(t, backend.DefaultWorkspace)
		wantDocument(t, next, want.serial)
		_, err := next.TakeOver(t.Context(), id, newLock())
		check(t, err)
		if left != want.left || digest(s) != want.repaired {
			t.Errorf("after %d requests the digest was %s, and then %s; want %+v", allowed, left, digest(s), want)
		}
	}
}

func TestPausedWriterLeavesNoStaleDigest(t *testing.T) {
	t.Parallel()
	s := onlyTable(servers.S3(t))
	taker := s.State(t, backend.DefaultWorkspace)
	s.Intercept(func(r servers.Request) servers.Fault {
		if r.Action == "PutItem" && strings.Contains(string(r.Data), "Digest") {
			s.Intercept(nil)
			found, err := taker.Read(t.Context())
			if err == nil {
				_, err = taker.Write(t.Context(), document(2), found.Version)
			}
			if err != nil {
				t.Error(err)
			}
		}
		return servers.Fault{}
	})
	write(t, s.State(t, backend.DefaultWorkspace), 1, "")
	wantDocument(t, taker, 2)
	if got := digest(s); got != "right" {
		t.Errorf("the digest is %s", got)
	}
}

func TestStateThatDiffersFromItsDigest(t *testing.T) {
	t.Parallel()
	s := onlyTable(servers.S3(t))
	state := s.State(t, backend.DefaultWorkspace)
	write(t, state, 2, "")
	s.Put(servers.Key, document(1))
	_, err := state.Read(t.Context())
	wantText(t, err, fmt.Sprintf("set Digest in that item to %x", md5.Sum(document(1))))
}

func TestStoresWithoutConditions(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusNotImplemented, http.StatusPreconditionFailed} {
		s := quick(servers.S3(t))
		s.Intercept(func(r servers.Request) servers.Fault {
			if r.Header.Get("If-Match") != "" || r.URL.Query().Has("delete") {
				return servers.Fault{Status: status}
			}
			return servers.Fault{}
		})
		old := subject{Server: s}
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			old.documents(t)
			old.locks(t)
			old.beside(t)
		})
	}

	s := quick(servers.S3(t))
	s.Intercept(func(r servers.Request) servers.Fault {
		if r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" {
			return servers.Fault{Status: http.StatusNotImplemented}
		}
		return servers.Fault{}
	})
	state := s.State(t, backend.DefaultWorkspace)
	_, err := state.Lock(t.Context(), newLock())
	wantText(t, err, `"use_lockfile" cannot be honoured`)
	wantError(t, state.Beside().Create(t.Context(), "entry", nil), backend.ErrDenied)
	subject{Server: onlyTable(s)}.documents(t)
}

func TestColleagueWithOnlyTheTable(t *testing.T) {
	t.Parallel()
	s := withTable(servers.S3(t))
	open := func(s *servers.Server) backend.State { return s.State(t, backend.DefaultWorkspace) }
	theirs := lock(t, open(onlyTable(s)))
	_, err := open(s).Lock(t.Context(), newLock())
	wantLocked(t, err, theirs)
	if _, left := s.Objects()[servers.Key+".tflock"]; left {
		t.Error("the lock file was left behind")
	}
	dead := lock(t, open(s.With("dynamodb_table", nil)))
	_, err = open(s).TakeOver(t.Context(), dead, newLock())
	wantLocked(t, err, theirs)

	_, err = open(s.With("dynamodb_table", nil).With("use_lockfile", nil)).Lock(t.Context(), newLock())
	wantError(t, err, backend.ErrNoLocks)
}

// record keeps the requests that a server gets from now on.
func record(s *servers.Server) func() []servers.Request {
	var mu sync.Mutex
	var all []servers.Request
	s.Intercept(func(r servers.Request) servers.Fault {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, r)
		return servers.Fault{}
	})
	return func() []servers.Request {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(all)
	}
}

const customerKey = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

func TestS3ObjectSettings(t *testing.T) {
	t.Parallel()
	const encryption = "X-Amz-Server-Side-Encryption"
	for _, c := range []struct {
		setting      string
		value        any
		header, want string
	}{
		{"encrypt", true, encryption, "AES256"},
		{"kms_key_id", "alias/state", encryption + "-Aws-Kms-Key-Id", "alias/state"},
		{"sse_customer_key", customerKey, encryption + "-Customer-Key", customerKey},
		{"acl", "bucket-owner-full-control", "X-Amz-Acl", "bucket-owner-full-control"},
		{"skip_s3_checksum", true, "X-Amz-Checksum-Sha256", ""},
		{"state_tags", servers.Object{"of": "the team"}, "X-Amz-Tagging", "of=the+team"},
	} {
		s := servers.S3(t).With("encrypt", true).With("lock_tags", servers.Object{"of": "the team"}).With(c.setting, c.value)
		requests := record(s)
		state := s.State(t, backend.DefaultWorkspace)
		id := lock(t, state)
		write(t, state, 1, "")
		wantDocument(t, state, 1)
		check(t, state.Beside().Create(t.Context(), "entry", nil))
		check(t, state.Unlock(t.Context(), id))
		for _, r := range requests() {
			if got := r.Header.Get(c.header); r.Method == http.MethodPut && got != c.want {
				t.Errorf("with %s, %s has %s: %q, want %q", c.setting, r.Key, c.header, got, c.want)
			}
		}
	}
}

func signedBy(r servers.Request) string {
	_, rest, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	key, _, _ := strings.Cut(rest, "/")
	return key
}

func TestS3Roles(t *testing.T) {
	t.Parallel()
	const role = "arn:aws:iam::" + servers.Account + ":role/"
	s := servers.S3(t).
		With("assume_role_with_web_identity", servers.Object{"role_arn": role + "ci", "web_identity_token": "from-the-runner"}).
		With("assume_role", servers.Object{"role_arn": role + "state", "external_id": "ours", "duration": "20m", "tags": servers.Object{"team": "a"}}).
		With("allowed_account_ids", []string{servers.Account})
	requests := record(s)
	read(t, s.State(t, backend.DefaultWorkspace))
	var got []string
	for _, r := range requests() {
		form, _ := url.ParseQuery(string(r.Data))
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(r.Action, signedBy(r), strings.TrimPrefix(form.Get("RoleArn"), role),
			form.Get("WebIdentityToken"), form.Get("ExternalId"), form.Get("DurationSeconds"), form.Get("Tags.member.1.Key"))), " "))
	}
	want := []string{"AssumeRoleWithWebIdentity ci from-the-runner", "AssumeRole ROLE1 state ours 1200 team", "GetCallerIdentity ROLE2", "GET ROLE2"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestS3CredentialsThatExpire(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "credentials")
	issue := func(key string) {
		check(t, os.WriteFile(file, []byte("[team]\naws_access_key_id="+key+"\naws_secret_access_key=s\n"), 0o600))
	}
	issue("OLD")
	s := servers.S3(t).With("access_key", nil).With("secret_key", nil).With("profile", "team").With("shared_credentials_files", []string{file})
	state := s.State(t, backend.DefaultWorkspace)
	s.Intercept(func(r servers.Request) servers.Fault {
		if signedBy(r) == "OLD" {
			return servers.Fault{Status: http.StatusBadRequest, Code: "ExpiredToken"}
		}
		return servers.Fault{}
	})
	if _, err := state.Write(t.Context(), document(1), ""); err == nil || errors.Is(err, backend.ErrDenied) {
		t.Fatalf("expired credentials gave %v", err)
	}
	issue("NEW")
	write(t, state, 1, "")
}
