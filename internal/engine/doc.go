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
// survives takeover if its keys are deterministic, it saves what it showed the
// user for approval, and it records what it takes from outside.
//
// # The outside
//
// A run is a function of its journal. A Program has no clock, chance, files or
// network but the Host's, and whatever it takes from them once it has begun to
// change things is recorded, so that a later owner is given the same:
//
//   - For a Read call, set Call.Key.
//   - For anything else, call the Host inside [Host.Record] or [Recorded]. Record the
//     smallest thing that will do: a file's hash, or another stack's outputs.
//
// A key says where in the user's program the value is taken, such as a resource's
// address and the attribute. It must not count calls across the run, since a later
// owner hears outcomes in another order. A value that is ephemeral, or made from one,
// is not recorded. Recorded values are sealed like the state, and are deleted when the
// run ends.
package engine
