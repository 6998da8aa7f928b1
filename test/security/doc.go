// Package security tests a fleet on real NATS and etcd servers that have the
// farm's certificates and roles.
package security
