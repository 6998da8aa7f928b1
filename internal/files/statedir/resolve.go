package statedir

// Resolve gives a path without links, as far as it exists.
func Resolve(path string) string { return resolve(path) }
