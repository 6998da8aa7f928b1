// Package lease coordinates processes through etcd leases.
//
// A [Session] says that a process is alive, and fences its writes. [Permits] are
// counting semaphores, taken several at once and in one fair order. A [Barrier]
// waits for a set of children that may still be growing.
//
// Except for [NewSession] and [Session.Close], a call that takes a context rides
// out leader changes and outages of etcd until that context ends.
package lease
