// Package policy tests limits, seats, batches, retries and find rules from end to end, by the
// simulated cloud's ledger.
package policy
