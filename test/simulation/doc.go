// Package simulation takes Terraform and Pulumi runs through seeded schedules of
// faults, on one thread and a virtual clock.
//
// The driver, the scheduler, the host, both languages' programs, the workers' memory,
// the journal, the permit queue and the code that speaks to providers are the real ones.
// The clock, the network, etcd, the providers with their cloud, and the user's Pulumi
// code are models, as are the loops that join these to the real parts.
//
// In a schedule, two stacks with generated configurations are each applied, edited and
// applied again. They share two coordinators, three workers and some limits.
//
//	make simulate
//	go test ./test/simulation -run TestSchedules -schedules 100000
//	go test ./test/simulation -run TestSchedules -v -seed 1234     # one, with its events
package simulation
