package lease_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/flotilla-iac/flotilla/pkg/lease"
	"github.com/flotilla-iac/flotilla/test/etcdtest"
)

// Two changes of one gateway take turns.
func Example() {
	ctx := context.Background()
	client, stop := etcdtest.Example() // Any *clientv3.Client will do.
	defer stop()

	session, err := lease.NewSession(ctx, client, "alive/me", "", time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = session.Close(ctx) }()

	turns := make(chan lease.Turn, 8)
	permits, err := lease.OpenPermits(ctx, session, "permits/", func(news []lease.Turn) {
		for _, turn := range news {
			turns <- turn
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	defer permits.Close()

	gateway := []lease.Claim{{Key: "gw-1", Max: 1, Label: "the gateway"}}
	if err := permits.Enqueue(ctx, lease.Request{ID: "a", Claims: gateway}, lease.Request{ID: "b", Claims: gateway}); err != nil {
		log.Fatal(err)
	}
	for done := 0; done < 2; {
		turn := <-turns
		if !turn.Ready {
			fmt.Printf("%s waits for %s, %d ahead\n", turn.ID, turn.Blocked.Label, turn.Ahead)
			continue
		}
		stillThere, hold := permits.Take(turn.ID, session.Key(), 30*time.Second)
		resp, err := client.Txn(ctx).If(session.Fence(), stillThere).Then(hold).Commit()
		if err != nil || !resp.Succeeded {
			log.Fatal("the permit was not taken: ", err)
		}
		fmt.Println(turn.ID, "works")
		if _, err := client.Do(ctx, permits.Release(turn.ID)); err != nil {
			log.Fatal(err)
		}
		done++
	}
	// Output:
	// a works
	// b waits for the gateway, 1 ahead
	// b works
}
