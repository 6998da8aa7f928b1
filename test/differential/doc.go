// Package differential holds Flotilla to what OpenTofu does.
//
// A scenario, in testdata/scenarios, is a txtar archive: steps, then files. Playing
// it under an engine gives a transcript, and the transcripts must be equal. For
// each step a transcript has the exit code; the planned actions with their
// reasons and values; the calls that reached the simulated cloud, with their
// private data; the order among those calls; and what changed in state files and
// in files named *.log. OpenTofu's transcripts are kept in testdata/recorded.
//
// The order is OpenTofu's own apply graph, read from its trace log. Flotilla must
// obey every edge while the earlier call is slowed down, and is otherwise free.
//
// In a step that may fail, a lapse of OpenTofu's own ends the transcript or is
// mended; see lapses.go.
//
// Those in testdata/terraform are played against Terraform, for forms that OpenTofu 1.11 lacks.
//
// # Steps
//
// A step must succeed under OpenTofu, unless it starts with "!" (it must fail)
// or "?" (it may). Single quotes group words. init runs whenever it is needed.
//
//	plan ARGS         saves a plan and reads it with show -json
//	apply ARGS        that plan, then apply -auto-approve ARGS
//	apply-saved ARGS  that plan, then apply of the saved file
//	destroy ARGS      that plan with -destroy, then destroy -auto-approve ARGS
//	run ARGS          any other command
//	print ARGS        the same, and its output is compared
//	says TEXT...      the last command wrote these; omits is the opposite
//	instead OLD NEW   where OpenTofu's last entry has OLD, Flotilla's has NEW on purpose
//	save FILE         keeps the last command's output
//	edit N            copies the archive's files under N/ over the folder
//	rm FILE           crlf FILE           cd DIR           env NAME=VALUE
//	cloud ARGS        see simcloud.Cloud.Command
//	identities        stored identities count too; OpenTofu 1.11 stores none
//	mask NAME...      these attributes and outputs are random, so only their presence counts
//
// # Running
//
//	go test ./test/differential -run TestScenarios/NAME         Flotilla against the recording
//	go test ./test/differential -run TestScenarios/NAME -keep   and leave the folder
//	go test ./test/differential -run TestScenarios -fleet       on three workers
//	make record                                                 after changing a scenario
//	go test -tags realtools ./test/differential -run TestGenerated -seeds 500 -timeout 0 [-rough]
package differential
