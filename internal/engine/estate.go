package engine

// An estate is a run on several stacks. Each is known within the run by its folder: the
// path, with slashes, from the run's own folder to the stack's configuration. In a run on
// one stack that folder is "".

// MaxParts bounds the stacks of one run, whose locks must fit in one transaction.
const MaxParts = 2500

// Part is one stack of an estate.
type Part struct {
	Folder string `msgpack:"folder"`
	Stack  string `msgpack:"stack"`
	// Policy and Shell take the place of the Request's.
	Policy []byte `msgpack:"policy,omitempty"`
	Shell  Shell  `msgpack:"shell,omitempty"`
	// Mirrored says that its true state is in a backend.
	Mirrored bool `msgpack:"mirrored,omitempty"`
}

// Qualified names a resource, or with no address a stack, among those of its run.
func Qualified(folder, address string) string {
	switch {
	case folder == "":
		return address
	case address == "":
		return "[" + folder + "]"
	}
	return "[" + folder + "] " + address
}

// InFolder gives the path from the run's folder for one from a stack's. It is not
// cleaned, since ".." may follow a link.
func InFolder(folder, name string) string {
	if folder == "" || folder == "." || Rooted(name) {
		return name
	}
	return folder + "/" + name
}
