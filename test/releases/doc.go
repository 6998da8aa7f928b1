// Package releases holds what each release stored and sent, under testdata/<release>,
// and checks that this one still opens all of it. A fixture is never changed or removed.
// To add those of a new release:
//
//	go test ./test/releases -record <release>
package releases
