package seats

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/program/paths"
)

// Paths lists the arguments of a body that a worker must check before the provider gets them.
func (s *Seats) Paths(p addrs.Provider, body cty.Value) []engine.Path {
	// A harmless provider only keeps its arguments.
	if Harmless(p) || !s.host.Run().Fleet {
		return nil
	}
	return paths.Leaving(body)
}

// PathChecker takes calls that only have their paths checked, where a provider runs.
func (s *Seats) PathChecker(p addrs.Provider) *engine.Provider {
	return &engine.Provider{Key: p.String() + " paths", Name: s.root.Module.LocalName(p), Kind: engine.PathsKind, Local: Local(p), Single: true}
}
