package pulumi

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const chainedURN = "urn:pulumi:dev::demo::comp:index:Group$toy:index:Thing::g-chained"

// withLateChild returns a stack whose component g has stopped registering its child g-chained.
func withLateChild(t *testing.T, program string) stack {
	s := start(t, program)
	s.Write("comp/pulumi-resource-comp", fmt.Sprintf("#!/bin/sh\nexec %q \"$@\"\n", goSDK(t)))
	s.Write("Pulumi.yaml", scripted(t)+"plugins: {providers: [{name: comp, path: comp}]}")
	s.Write("flotilla.hcl", `construct { grace = "1s" }`)
	s.up("--skip-preview").OK()
	s.write("late", "")
	return s
}

func TestAMissingChildOfAnUnchangedComponentIsKept(t *testing.T) {
	s := withLateChild(t, "remote g comp:index:Group\nthing mine +parent=g")
	s.with("remote g comp:index:Group").up().OK().Says("is missing, and is kept", chainedURN, "flotilla destroy -target", "1 deleted")
	s.has("g-slow-1", "g-chained-1")

	// A state that has been through Pulumi's format does not say what made each child.
	s.Write("state.json", s.Flotilla("stack", "export").OK().Stdout)
	s.Flotilla("stack", "import", "state.json").OK()
	s.up("--skip-preview").OK().Says("is missing, and is kept")
	s.has("g-slow-1", "g-chained-1")

	s.Flotilla("destroy", "--yes", "-target", chainedURN, "-target-dependents").OK().Says("1 deleted")
	s.has("g-slow-1")
}

func TestAMissingChildOfAChangedComponentIsDeleted(t *testing.T) {
	t.Run("its inputs", func(t *testing.T) {
		s := withLateChild(t, "remote g comp:index:Group")
		must(0, os.Remove(filepath.Join(s.dir, "late")))
		// A run that fails after the component is stored must not make the change look old.
		s.with("remote g comp:index:Group single=yes\nthing bad +dependsOn=g fail=create").up("--skip-preview").Exits(1)
		s.with("remote g comp:index:Group single=yes").up("--skip-preview").OK().Says("1 deleted")
		s.has("g-slow-1")
	})
	t.Run("its plugin's code", func(t *testing.T) {
		s := withLateChild(t, "remote g comp:index:Group")
		s.Write("comp/index.js", "// a new state of the code")
		s.up("--skip-preview").OK().Says("1 deleted")
		s.has("g-slow-1")
	})
	t.Run("its plugin's version", func(t *testing.T) {
		s := withLateChild(t, "remote g comp:index:Group +version=1.0.0")
		s.with("remote g comp:index:Group +version=1.1.0").up("--skip-preview").OK().Says("1 deleted")
		s.has("g-slow-1")
	})
}
