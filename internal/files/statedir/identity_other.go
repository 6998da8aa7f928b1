//go:build !linux && !darwin

package statedir

// Identity is not known on this system.
func Identity(string) string { return "" }
