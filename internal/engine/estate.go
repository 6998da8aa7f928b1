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
	// Needs lists the folders of the run's stacks that it is known to depend on. It only informs: the Program keeps the order.
	Needs []string `msgpack:"needs,omitempty"`
	// Policy and Shell take the place of the Request's.
	Policy []byte `msgpack:"policy,omitempty"`
	Shell  Shell  `msgpack:"shell,omitempty"`
	// Mirrored says that its true state is in a backend.
	Mirrored bool `msgpack:"mirrored,omitempty"`
}

// NeedsOf gives the Needs of the parts that have any, by their folders. It is nil for a run on one stack.
func NeedsOf(parts []Part) map[string][]string {
	if len(parts) == 0 {
		return nil
	}
	needs := map[string][]string{}
	for _, part := range parts {
		if len(part.Needs) > 0 {
			needs[part.Folder] = part.Needs
		}
	}
	return needs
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
