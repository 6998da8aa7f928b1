// Package policy tests limits, seats, batches and retries from end to end, by the
// simulated cloud's ledger.
package policy
