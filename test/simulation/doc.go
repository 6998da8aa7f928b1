// Package simulation drives the real scheduler, worker agenda, journal and permit
// queue through seeded schedules of faults, on a virtual clock.
//
// Two runs share two coordinators, three workers and some permits. Processes crash
// and pause, providers die, users cancel, and messages are lost, repeated and held
// up for longer than a lease. etcd, the cloud and the language are small models.
//
//	go test ./test/simulation -schedules 100000
//	go test ./test/simulation -seed 1234 -v     # replays one, with its events
package simulation
