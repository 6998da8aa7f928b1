package engine

// Finding is what a run has learnt of one of its stacks, for lists of stacks. It is kept
// with the run's ending, and no run ever acts on it.
type Finding struct {
	// Folder is that of the stack, in an estate.
	Folder string `msgpack:"folder,omitempty"`
	// Refreshed says that the run has read all the stack's objects. Drifted counts those
	// that differ from the state as the run left it.
	Refreshed bool `msgpack:"refreshed,omitempty"`
	Drifted   int  `msgpack:"drifted,omitempty"`
	// Needs names the stacks that go before this one. The Host adds those given to ReadStack.
	// AllNeeds says that a run of this kind, on one stack or on many, could find no others.
	Needs    []string `msgpack:"needs,omitempty"`
	AllNeeds bool     `msgpack:"all_needs,omitempty"`
}
