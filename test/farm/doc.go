// Package farm tests Flotilla in containers, under the build tag realtools.
//
// The tests need root on Linux. They start a Docker engine of their own in new
// network, mount and process namespaces, so they reach no network and leave
// nothing running. No image is pulled: busybox and servers built from source
// stand in for the official ones.
package farm
