// Package simcloud is a cloud for tests: an HTTP server that keeps objects,
// misbehaves on request, and writes every call in a ledger.
//
// A test starts one with [Start] and points providers at [Cloud.URL], through
// the provider's endpoint argument or [EnvURL]. It shapes the cloud with
// [Cloud.Delay], [Cloud.Hold], [Cloud.Inject], [Cloud.LimitParents], [Cloud.Quota] and
// [Cloud.Drift], and judges by [Cloud.Ledger], [Cloud.Throttles] and [Cloud.Objects]. As in a real
// cloud, a task goes on when its caller dies.
//
// An object's id is its name and the number of objects that have had that name:
// "web-1", then "web-2". Names need not be unique, so a repeated create shows.
//
// # Providers
//
// The programs under cmd are real plugins. They are installed under the default
// namespace, so a configuration needs no required_providers. Both take the
// optional arguments endpoint, region (shown in the ledger) and token (sensitive).
//
// Provider "sim" speaks protocol 6, on the plugin framework. Every resource has
// name (required; forces replacement), parent (forces replacement), value,
// size (optional, else computed as 1), and the computed id, region, revision and
// output (which repeats value). Each keeps private data and imports by id,
// or by "name=NAME", which is what a find rule needs.
//
//	sim_thing  also image (forces replacement), tags, items, secret (sensitive), token
//	           (computed, sensitive), warning (is reported as one); the blocks
//	           rule {port, protocol} (a list) and label {key, text} (a set); the nested
//	           attributes disk = {gb, kind, key} and routes = {NAME = {via}}.
//	           Schema version 1; version 0 called value "val".
//	sim_named  as sim_thing, and its name is its identity, so a lost create can be found
//	sim_ipset  changes wait for a mutex per parent inside the provider's process
//	sim_vm     the same; for batches, through the adapter cmd/sim-batch
//	sim_file   reads the path in source at apply time, into the computed content
//	sim_vault  has the write-only argument password
//
//	data sim_thing  finds the newest object with a name: id, value, size, token
//	data sim_echo   name and value in, output out
//	ephemeral sim_lease  name and renew_ms in; out comes secret, which is "leased-" and the name backwards
//	provider::sim::label(prefix, parts...) joins with "-", and refuses an empty prefix
//
// Provider "simsdk" speaks protocol 5, on SDK v2 and its legacy type system.
//
//	simsdk_thing      as sim_thing without warning and the nested attributes, and with
//	                  zone (stored in lower case), tier (default "basic") and timeouts
//	simsdk_vm         has the traits of vcd_vapp_vm: its import fills in org, leaves a
//	                  placeholder in template, and sets imported, which hides power_on
//	simsdk_database   knows its id at once, and then waits until it is told to stop
//	data simsdk_echo  as sim_echo
//	data simsdk_command  runs command in a shell, and gives its output
//
// On Stop, simsdk drops the requests that it has in flight. sim does not heed it.
package simcloud
