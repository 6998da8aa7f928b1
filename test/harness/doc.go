// Package harness runs Flotilla as its users do: as real programs, in folders.
//
//	cloud := simcloud.Start(t)
//	fleet := harness.StartFleet(t, harness.FleetOptions{Workers: 3, Env: []string{cloud.Env()}})
//	p := harness.NewProject(t, "-- main.tf --\n...", fleet.Env(), cloud.Env())
//	p.Flotilla("init").OK()
//	apply := p.Start("apply", "-auto-approve", "-stack=demo")
//	...
//	fleet.Workers[0].Kill()
//	apply.Wait().Exits(1).Says("pending")
//
// Without fleet.Env the project runs in embedded mode. Programs are built on
// first use into bin/test, where all test packages share them. Whatever a test
// starts ends with the test, and a failed test logs the daemons' output.
package harness
