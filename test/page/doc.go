// Package page tests "flotilla ui" and "flotilla stacks", on a fleet and in embedded mode.
// The tests with the tag realtools use the page in Chromium; those of rights and approval
// are in test/security. To look at every view:
//
//	go test -tags realtools -run InChromium ./test/page ./test/security -pictures /some/folder
package page
