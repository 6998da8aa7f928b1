// Package backends tests the remote backends: each against one contract, and, with the
// build tag realtools, taking turns with OpenTofu.
package backends
