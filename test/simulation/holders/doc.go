// Package holders simulates commands that share one state in a backend. The sessions and
// holders are the real ones, on a virtual clock; the backend, the engine, the cloud and
// OpenTofu are models. A seed decides who crashes or is paused and when, which answers are
// lost, and who breaks a lock.
package holders
