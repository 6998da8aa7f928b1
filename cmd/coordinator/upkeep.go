package main

// What an operator can ask of the command in place of serving.

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/flotilla-iac/flotilla/internal/coordinator"
	"github.com/flotilla-iac/flotilla/internal/coordinator/access"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/internal/store/state"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func resealAll(ctx context.Context, cfg coordinator.Config) error {
	store, err := state.Open(ctx, cfg.Etcd, cfg.Ring)
	if err != nil {
		return err
	}
	count, err := store.Reseal(ctx)
	if err == nil {
		fmt.Printf("Encrypted %d values anew. The older keys are no longer needed.\n", count)
	}
	return err
}

func markRestored(ctx context.Context, cfg coordinator.Config) error {
	store, err := state.Open(ctx, cfg.Etcd, cfg.Ring)
	if err != nil {
		return err
	}
	if err := store.MarkRestored(ctx); err != nil {
		return err
	}
	fmt.Println(`Each stack that the fleet keeps now needs "flotilla state check".`)
	return nil
}

func admitNewStacks(ctx context.Context, cfg coordinator.Config) error {
	store, err := state.Open(ctx, cfg.Etcd, cfg.Ring)
	if err != nil {
		return err
	}
	// A restore that is noticed later would take the admission back.
	if _, err := store.NoticeRestore(ctx); err != nil {
		return err
	}
	if err := store.AdmitNewStacks(ctx); err != nil {
		return err
	}
	fmt.Println("New stacks need no check.")
	return nil
}

// setOwner gives a user the stacks that match a pattern or, without one, those that are nobody's.
func setOwner(ctx context.Context, cfg coordinator.Config, user, pattern string) error {
	store, err := state.Open(ctx, cfg.Etcd, cfg.Ring)
	if err != nil {
		return err
	}
	standings, err := store.Standings(ctx)
	if err != nil {
		return err
	}
	stacks := slices.DeleteFunc(slices.Sorted(maps.Keys(standings)), func(name string) bool {
		if pattern == "" {
			return standings[name].Owner != ""
		}
		return !access.Patterns{pattern}.MatchStack(name)
	})
	if len(stacks) == 0 && pattern != "" {
		return fmt.Errorf("no stack matches %q", pattern)
	}
	user = wire.Token(user)
	if err := store.Audit(ctx, journal.Audit{Time: time.Now().UTC(), Action: journal.AuditSetOwner, Stacks: stacks, Detail: user}); err != nil {
		return err
	}
	if err := store.SetOwner(ctx, user, stacks); err != nil {
		return err
	}
	for _, name := range stacks {
		fmt.Printf("%q\n", name)
	}
	fmt.Printf("Stacks given to %s: %d.\n", user, len(stacks))
	return nil
}

func writeAudit(ctx context.Context, cfg coordinator.Config) error {
	store, err := state.Open(ctx, cfg.Etcd, cfg.Ring)
	if err != nil {
		return err
	}
	lines := json.NewEncoder(os.Stdout)
	for after := ""; ; {
		var entries []journal.Audit
		if entries, after, err = store.Trail(ctx, after); err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			if err := lines.Encode(entry); err != nil {
				return err
			}
		}
	}
}
