// Package chaos kills, pauses and cuts off real processes in the middle of real
// applies, and judges by the simulated cloud's ledger that nothing is untracked
// and nothing is made twice. `make chaos` runs 200 random trials, `make stalls` the
// long stalls under default settings, and `make runners` the trials in which a runner
// is lost with its disk.
package chaos
