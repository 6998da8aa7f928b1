package addrs

// Target is an address of any size, as -target, `state mv` and the ends of a moved
// block take: a module if Resource is zero, else a resource. A last key that is
// absent stands for all instances.
type Target struct {
	Module   ModuleInstance
	Resource Resource
	Key      Key
}

// IsModule reports whether the target names a module call or one of its instances.
func (t Target) IsModule() bool { return t.Resource == Resource{} }

// Keyed reports whether the last step has a key, and so names one instance.
func (t Target) Keyed() bool {
	if t.IsModule() {
		_, last := t.Module.Call()
		return last.Key != NoKey
	}
	return t.Key != NoKey
}

// Instance reads a resource target as one instance.
func (t Target) Instance() Instance { return Instance(t) }

func (t Target) String() string {
	if t.IsModule() {
		return t.Module.String()
	}
	return t.Instance().String()
}

// Contains reports whether -target selects an instance.
func (t Target) Contains(i Instance) bool {
	if t.IsModule() {
		return t.ContainsModule(i.Module)
	}
	return t.Module == i.Module && t.Resource == i.Resource && (t.Key == NoKey || t.Key == i.Key)
}

// ContainsModule reports whether -target selects all of a module instance.
func (t Target) ContainsModule(m ModuleInstance) bool {
	if !t.IsModule() {
		return false
	}
	n := len(t.Module)
	return t.Module.Contains(m) || len(m) > n && m[:n] == t.Module && m[n] == '['
}

// ContainsConfig reports whether -target may select some instance of a block.
func (t Target) ContainsConfig(r ConfigResource) bool {
	if t.IsModule() {
		return t.Module.Module().Contains(r.Module)
	}
	return t.Resource == r.Resource && t.Module.Module() == r.Module
}
