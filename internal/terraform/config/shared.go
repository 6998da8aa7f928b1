package config

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"weak"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// inUse maps the hash of a folder's files to its Module, for as long as some tree holds
// that. An embedded coordinator so shares what the CLI has just parsed. A run rewrites
// the expressions of its modules, so a process must not evaluate two runs at once.
var inUse sync.Map

// sharedModule is parseModule, but for not parsing what this process already holds.
func sharedModule(dir string, files []File) (*Module, diag.List) {
	h := sha256.New()
	fmt.Fprintf(h, "%q", dir)
	for _, f := range files {
		fmt.Fprintf(h, "%q%d:", f.Name, len(f.Data))
		h.Write(f.Data)
	}
	key := string(h.Sum(nil))
	if held, ok := inUse.Load(key); ok {
		if m := held.(weak.Pointer[Module]).Value(); m != nil {
			return m, m.warnings
		}
	}
	m, diags := parseModule(dir, files)
	if !diags.HasErrors() {
		m.warnings = diags
		pointer := weak.Make(m)
		inUse.Store(key, pointer)
		runtime.AddCleanup(m, func(key string) { inUse.CompareAndDelete(key, pointer) }, key)
	}
	return m, diags
}
