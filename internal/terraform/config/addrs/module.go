package addrs

import (
	"cmp"
	"slices"
	"strings"
)

const modulePrefix = "module."

// Module is a place in the static tree of module calls, held as its spelling:
// "module.a.module.b".
type Module string

// RootModule is the configuration's own folder.
const RootModule Module = ""

// IsRoot reports whether m is the root module.
func (m Module) IsRoot() bool { return m == RootModule }

func (m Module) String() string { return string(m) }

// Child is the module that m calls by a name.
func (m Module) Child(name string) Module { return Module(join(string(m), modulePrefix+name)) }

// Join appends a path that is relative to m.
func (m Module) Join(rel Module) Module { return Module(join(string(m), string(rel))) }

// Names lists the calls that lead to m.
func (m Module) Names() []string {
	var names []string
	for _, s := range m.Unkeyed().Steps() {
		names = append(names, s.Name)
	}
	return names
}

// Call splits m into its caller and the name of the call. The root has no name.
func (m Module) Call() (parent Module, name string) {
	p, step := m.Unkeyed().Call()
	return Module(p), step.Name
}

// Parent is the module that calls m. The root is its own parent.
func (m Module) Parent() Module {
	parent, _ := m.Call()
	return parent
}

// Contains reports whether o is m or lies below it.
func (m Module) Contains(o Module) bool { return m.Unkeyed().Contains(o.Unkeyed()) }

// Unkeyed is the instance of m whose steps all have NoKey.
func (m Module) Unkeyed() ModuleInstance { return ModuleInstance(m) }

// ModuleInstance is one instance of a module, held as its spelling:
// `module.a[0].module.b["x"]`. Text from outside must come through ParseModuleInstance.
type ModuleInstance string

// RootInstance is the only instance of the root module.
const RootInstance ModuleInstance = ""

// Step is one call on the way to a module instance.
type Step struct {
	Name string
	Key  Key
}

// IsRoot reports whether m is the root module.
func (m ModuleInstance) IsRoot() bool { return m == RootInstance }

func (m ModuleInstance) String() string { return string(m) }

// Child is an instance of a call in m.
func (m ModuleInstance) Child(name string, key Key) ModuleInstance {
	return ModuleInstance(join(string(m), modulePrefix+name+key.String()))
}

// Join appends a path that is relative to m.
func (m ModuleInstance) Join(rel ModuleInstance) ModuleInstance {
	return ModuleInstance(join(string(m), string(rel)))
}

// Descend follows steps down from m.
func (m ModuleInstance) Descend(steps ...Step) ModuleInstance {
	for _, s := range steps {
		m = m.Child(s.Name, s.Key)
	}
	return m
}

// Steps lists the calls that lead to m.
func (m ModuleInstance) Steps() []Step {
	var steps []Step
	for step, rest, ok := cutStep(string(m)); ok; step, rest, ok = cutStep(rest) {
		steps = append(steps, step)
	}
	return steps
}

// Call splits m into its caller and the last step. The root has a zero step.
func (m ModuleInstance) Call() (parent ModuleInstance, last Step) {
	for s := string(m); ; {
		step, rest, ok := cutStep(s)
		if !ok || rest == "" {
			return ModuleInstance(strings.TrimSuffix(string(m[:len(m)-len(s)]), ".")), step
		}
		s = rest
	}
}

// Parent is the instance that calls m. The root is its own parent.
func (m ModuleInstance) Parent() ModuleInstance {
	parent, _ := m.Call()
	return parent
}

// Module drops the keys.
func (m ModuleInstance) Module() Module {
	if !strings.Contains(string(m), "[") {
		return Module(m)
	}
	var out Module
	for _, s := range m.Steps() {
		out = out.Child(s.Name)
	}
	return out
}

// Contains reports whether o is m or lies below it. Keys must match exactly.
func (m ModuleInstance) Contains(o ModuleInstance) bool {
	rest, ok := strings.CutPrefix(string(o), string(m))
	return ok && (m.IsRoot() || rest == "" || rest[0] == '.')
}

// Compare orders instances as OpenTofu does: the shallower first, then by step.
func (m ModuleInstance) Compare(o ModuleInstance) int {
	if m == o {
		return 0
	}
	a, b := m.Steps(), o.Steps()
	return cmp.Or(cmp.Compare(len(a), len(b)), slices.CompareFunc(a, b, func(x, y Step) int {
		return cmp.Or(strings.Compare(x.Name, y.Name), x.Key.Compare(y.Key))
	}))
}

// cutStep takes one step, and the dot after it, off a canonical spelling.
func cutStep(s string) (step Step, rest string, ok bool) {
	if s, ok = strings.CutPrefix(s, modulePrefix); !ok {
		return Step{}, "", false
	}
	step.Name, s = cutName(s)
	step.Key, s, ok = cutKey(s)
	return step, strings.TrimPrefix(s, "."), ok
}

func cutName(s string) (name, rest string) {
	if i := strings.IndexAny(s, ".["); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func join(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "." + b
}
