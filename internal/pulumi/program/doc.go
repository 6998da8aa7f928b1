// Package program is the coordinator's side of Pulumi support. It turns the
// registrations that monitors relay into steps, and then deletes what was not
// registered.
//
// A run is a preview, an approval and an update. The preview and the update are
// each one deployment, with a program and providers of its own. A deployment is
// made of these parts, each of which uses only those above it:
//
//	report      what the user is told
//	events      each step as Pulumi's engine would tell of it
//	work        calls and commits under way, and stopping after a failure
//	inventory   the stored resources, the registered ones, and which is which
//	targets     what -target and -exclude cover
//	paths       inputs that may name the user's files
//	builtins    the package "pulumi", which has no plugin
//	providers   provider processes, default providers and packages
//	components  remote components, and their children that are missing
//	sessions    user code that is running, and the barriers of its requests
//	hooks       user code that runs before and after a step
//	deleter     deletes, in order and only as approved
//	cascades    what must go before an object is deleted ahead of its replacement
//	stepper     brings one resource to its goal
//	monitor     serves the requests of user code
//
// A registration goes from sessions.onAsk through monitor.register to
// stepper.start, plan, apply and complete, and is answered by goal.answer. When
// the program has ended, a sweep deletes what is left.
//
// # Takeover
//
// An update is a function of its journal. A later owner hears the same requests
// and outcomes again, but in another order, so:
//   - Every key comes from a URN, or from a request's place in its session.
//   - Every read has a key, and every random value comes from the run's id.
//   - A decision that depends on what came first is recorded.
//   - All that may write one resource's record shares a key.
//   - No decision depends on the order of a map, or on a clock. Monitors keep the times.
package program
