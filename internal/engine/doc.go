// Package engine is the contract between the core, which knows no language,
// and the languages, which know nothing of NATS or etcd.
//
// A language has three parts. Its commands run in the CLI and use a [Client].
// Its [Program] runs on the coordinator that owns the run and uses a [Host].
// Its [Executor] runs on workers and turns a [Job] into a [Result].
//
// # Takeover
//
// A coordinator that takes a run over starts the Program again from the top,
// with the records and pending creates that the run began with. A call or
// commit whose key the run has already used is not done again: the Program gets
// the outcome it had, or will have if it is still running. A Program therefore
// survives takeover if its keys are deterministic and it saves what it showed
// the user for approval.
package engine
