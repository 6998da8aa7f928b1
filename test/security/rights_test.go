package security

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	service "github.com/flotilla-iac/flotilla/internal/coordinator"
	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// Beyond the levels, a request may be only for the run's own user, or for no user at all.
const (
	ownRun = access.Apply + 1 + iota
	nobody
)

// attempt is one request about ann's stack or her run.
type attempt struct {
	body rpc.Body
	// needs is the least that is not refused.
	needs access.Level
	// tells is the least level at which the answer may hold that text, and must.
	tells map[string]access.Level
}

// attempts has a row for each request that a coordinator serves.
func attempts(stack, run string) map[string][]attempt {
	newRun := func() string { return messages.NewRunID(time.Now()) }
	start := func(r engine.Request) messages.Start {
		r.Language = "terraform"
		return messages.Start{Run: newRun(), Request: r}
	}
	query := func(what, name string) messages.Query { return messages.Query{What: what, Name: name} }
	estate := []engine.Part{{Folder: "a", Stack: stack}}
	return map[string][]attempt{
		"start": {
			{body: start(engine.Request{Stack: stack}), needs: access.Plan},
			{body: start(engine.Request{Stack: stack, Changes: true}), needs: access.Apply},
			{body: start(engine.Request{Stack: engine.NoStack, Parts: estate}), needs: access.Plan},
			{body: start(engine.Request{Stack: "title", Parts: estate, Changes: true}), needs: access.Apply},
		},
		"read-state": {
			{body: messages.ReadState{Stack: stack}, needs: access.Read, tells: map[string]access.Level{teamSecret: access.Read}},
			{body: messages.ReadState{Stack: stack, Version: 1, OutputsSuffice: true}, needs: access.Read},
			{body: messages.ReadState{Stack: stack, HeadOnly: true}, needs: access.Outputs},
			{body: messages.ReadState{Stack: stack, OutputsSuffice: true}, needs: access.Outputs,
				tells: map[string]access.Level{"db.example": access.Outputs, teamSecret: access.Read}},
		},
		"write-state": {
			{body: messages.WriteState{Run: newRun(), Stack: stack, Command: "state rm", Revision: -1}, needs: access.Apply},
			{body: messages.WriteState{Run: newRun(), Stack: stack, Command: engine.CommandReadBackend, Revision: -1}, needs: access.Apply},
		},
		"follow":        {{body: messages.Follow{Run: run}, needs: access.Read}},
		"read-log":      {{body: messages.ReadLog{Run: run}, needs: access.Read, tells: map[string]access.Level{teamSecret: access.Read}}},
		"stop":          {{body: messages.Stop{Run: run, Halt: engine.Cancel}, needs: access.Apply}},
		"answer":        {{body: messages.Answer{Run: run, Approved: true}, needs: ownRun}},
		"decide":        {{body: messages.Decide{Run: run, Approve: true}, needs: nobody}, {body: messages.Decide{Run: run}, needs: nobody}},
		"late":          {{body: messages.Late{Run: run, Done: messages.Done{Attempt: 1 << 60}}, needs: ownRun}},
		"read-audit":    {{body: messages.ReadAudit{}, tells: map[string]access.Level{string(journal.AuditEnded): access.Read}}},
		"query stacks":  {{body: query(messages.QueryStacks, ""), tells: map[string]access.Level{stack: access.Outputs}}},
		"overview":      {{body: messages.Overview{}, tells: map[string]access.Level{stack: access.Outputs, run: access.Read}}},
		"watch":         {{body: messages.Watch{Run: run}, needs: access.Read}},
		"query runs":    {{body: query(messages.QueryRuns, ""), tells: map[string]access.Level{run: access.Read}}},
		"query run":     {{body: query(messages.QueryRun, run), needs: access.Read}},
		"query journal": {{body: query(messages.QueryJournal, run), needs: access.Read}},
		"query writers": {{body: query(messages.QueryWriters, stack), needs: access.Read}},
		"query history": {{body: query(messages.QueryHistory, stack), needs: access.Read}},
		"query workers": {{body: query(messages.QueryWorkers, "")}},
		"query locks":   {{body: query(messages.QueryLocks, "")}},
		"locate":        {{body: messages.Locate{Run: run}}},
		"enlist":        {{body: messages.Enlist{}}},
		"renew":         {{body: messages.Renew{Worker: "none"}}},
		"etcd-down":     {{body: messages.EtcdDown{}}},

		(files.Request{}).Kind(): {{body: files.Request{Run: run}, needs: nobody}},
		"log":                    {{body: messages.Log{Run: run}, needs: nobody}},
	}
}

func TestEveryRequestHasARowOfRights(t *testing.T) {
	if rows, served := slices.Sorted(maps.Keys(attempts("", ""))), service.Requests(); !slices.Equal(rows, served) {
		t.Errorf("the table has\n%v\nand a coordinator serves\n%v", rows, served)
	}
}

const levelsFile = `
admins = ["admin"]
team "owners" {
  users  = ["ann", "applier"]
  stacks = ["net-*"]
  may    = "apply"
}
team "planners" {
  users  = ["planner"]
  stacks = ["net-*"]
  may    = "plan"
}
team "readers" {
  users  = ["reader"]
  stacks = ["net-*"]
  may    = "read"
}
team "neighbours" {
  users  = ["neighbour"]
  stacks = ["net-*"]
  may    = "outputs"
}
team "others" {
  users  = ["bob", "neighbour"]
  stacks = ["app-*"]
  may    = "apply"
}
`

func TestEveryRequestAtEveryLevel(t *testing.T) {
	withFile := map[string]access.Level{
		"ann": ownRun, "admin": access.Apply, "applier": access.Apply, "planner": access.Plan, "reader": access.Read,
		"neighbour": access.Outputs, "bob": access.None, "stranger": access.None,
	}
	for name, users := range map[string]map[string]access.Level{"access file": withFile, "no access file": {"ann": ownRun, "bob": access.None, "admin": access.None}} {
		t.Run(name, func(t *testing.T) {
			f := startServers(t, slices.Collect(maps.Keys(withFile))...)
			var env []string
			if name == "access file" {
				_, variable := f.accessFile(levelsFile)
				env = append(env, variable)
			}
			f.start(wire.Coordinator, env...)
			f.start(wire.Worker)
			p := f.stack("net-dev", teamStack)
			p.Flotilla("apply", "-auto-approve").OK()
			run := lastRun(p).ID

			refusals := map[string]int{}
			for user, level := range users {
				refusals[user] = f.tryAll(user, level, attempts("net-dev", run))
			}
			for _, e := range f.trail(f.upkeep("-export-audit")) {
				if e.Action == journal.AuditRefused {
					refusals[e.User]--
				}
			}
			for user, missing := range refusals {
				if missing != 0 {
					t.Errorf("the audit trail lacks %d refusals of %s", missing, user)
				}
			}
		})
	}
}

// tryAll makes each request as a user, and counts the refusals.
func (f *fleet) tryAll(user string, level access.Level, table map[string][]attempt) (refusals int) {
	nc, err := f.natsAs(user, f.password(credentials.Client(user)))
	check(f, err)
	defer nc.Close()
	conn := rpc.New(nc, wire.Peer{Role: wire.Client, User: user, ID: messages.NewPeerID()}, slog.New(slog.DiscardHandler))
	check(f, conn.Listen(func(*rpc.Incoming) {}))
	var at messages.Location
	check(f, conn.Request(f.Context(), rpc.Coordinator(wire.AnyCoordinator), messages.Locate{}, &at, time.Minute))
	for name, rows := range table {
		for i, a := range rows {
			var answer msgpack.RawMessage
			err := conn.Request(f.Context(), rpc.Coordinator(at.Coordinator), a.body, &answer, time.Minute)
			refused := errors.Is(err, engine.ErrRefused)
			if refused {
				refusals++
			}
			if refused != (level < a.needs) || errors.Is(err, rpc.ErrUnreachable) {
				f.Errorf("%s, %s #%d: got %v, want a refusal: %v", user, name, i, err, level < a.needs)
			}
			for text, least := range a.tells {
				if bytes.Contains(answer, []byte(text)) != (level >= least) {
					f.Errorf("%s, %s #%d: should the answer hold %q: %v", user, name, i, text, level >= least)
				}
			}
		}
	}
	return refusals
}
