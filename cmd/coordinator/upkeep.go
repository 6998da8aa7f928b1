package main

// What an operator can ask of the command in place of serving.

import (
	"context"
	"fmt"

	"github.com/flotilla-iac/flotilla/internal/coordinator"
	"github.com/flotilla-iac/flotilla/internal/store/state"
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
